"""A loopback model server for trying real agent programs with no model and no real key.

It streams Anthropic Messages, OpenAI Responses, Chat Completions and Gemini. Words in the prompt steer it, in order:

    MOCK-WRITE(path)      call the program's tool for writing a file, offered or not
    MOCK-SHELL(command)   call its shell tool, offered or not
    MOCK-EXPIRE(times)    answer 401 that many times, as for a login that has to be refreshed
    MOCK-LIMIT(seconds)   put the first model that is asked at a usage limit for that long (Messages, Responses)
    MOCK-CUT-OFF()        stop every answer at the token limit (Messages)

Then it answers. Asked for JSON, it gives an approving value that fits the schema. It refuses every key but its own.
From Python, `Server.script` replaces the words: it is given each `Conversation`, and returns all its steps (script.py).
"""
