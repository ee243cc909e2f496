"""LangGraph, through the agent that LangChain builds on it."""

import sqlite3
from functools import wraps
from uuid import uuid4

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.types import Command, interrupt

from . import MAX_TURNS

ASYNC = False
CONFIG = {"recursion_limit": MAX_TURNS, "max_concurrency": 10}


def graph_for(url, functions, **options):
    return create_agent(ChatOpenAI(model="stub", base_url=url, api_key="key"), functions, **options)


def agent(url, functions, stream):
    graph = graph_for(url, functions)

    def run(prompt):
        start = {"messages": [("user", prompt)]}
        if stream:
            chunks = graph.stream(start, CONFIG, stream_mode="messages")
            return "".join([chunk.content for chunk, _ in chunks])
        return graph.invoke(start, CONFIG)["messages"][-1].content

    return run


def durable_agent(url, function, database):
    """As in ours, the file is in WAL mode, and each step is on the disk before the next starts."""
    from langgraph.checkpoint.sqlite import SqliteSaver

    @wraps(function)
    def lookup(key):
        if key == "0":
            interrupt({"url": "https://login.example"})
        return function(key)

    connection = sqlite3.connect(database, check_same_thread=False)
    connection.execute("PRAGMA synchronous = FULL")
    graph = graph_for(url, [lookup], checkpointer=SqliteSaver(connection))

    def halt(prompt):
        config = {**CONFIG, "configurable": {"thread_id": uuid4().hex}}

        def invoke(start):
            return graph.invoke(start, config, durability="sync")

        assert invoke({"messages": [("user", prompt)]})["__interrupt__"]
        return lambda: invoke(Command(resume=True))["messages"][-1].content

    return halt
