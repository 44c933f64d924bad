"""A loopback model server for trying real agent programs with no model and no real key.

It streams Anthropic Messages, OpenAI Responses, Chat Completions and Gemini. Words in the prompt steer it:

    MOCK-WRITE(path)      call the program's tool for writing a file, offered or not, then answer
    MOCK-SHELL(command)   call its shell tool, offered or not, then answer
    MOCK-LIMIT(seconds)   put the first model that is asked at a usage limit for that long (Messages, Responses)
    MOCK-CUT-OFF()        stop every answer at the token limit (Messages)

Asked for JSON, it gives an approving value that fits the schema. It refuses every key but its own.
"""
