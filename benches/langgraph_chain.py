"""LangGraph's part in the benchmark: a chain of nodes that each run the agent, with a synced checkpoint after each."""

import subprocess
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver  # type: ignore[import-not-found]
from langgraph.graph import START, StateGraph  # type: ignore[import-not-found]


class State(TypedDict):
    reply: str


def call_agent(state: State) -> State:
    ended = subprocess.run(["./agent.sh"], input=state["reply"][:1000], capture_output=True, text=True, check=True)
    return {"reply": ended.stdout}


def main() -> None:
    steps = int(Path("steps.txt").read_text())
    graph, earlier = StateGraph(State), START
    for number in range(steps):
        graph.add_node(f"step-{number}", call_agent)
        graph.add_edge(earlier, f"step-{number}")
        earlier = f"step-{number}"
    with SqliteSaver.from_conn_string("checkpoints.db") as saver:
        settings = {"configurable": {"thread_id": "bench"}, "recursion_limit": steps + 10}
        graph.compile(checkpointer=saver).invoke({"reply": "Begin."}, settings, durability="sync")


if __name__ == "__main__":
    main()
