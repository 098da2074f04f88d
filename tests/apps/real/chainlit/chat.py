import asyncio
import json

import chainlit as cl
from openai import AsyncOpenAI

client = AsyncOpenAI(max_retries=0)


@cl.password_auth_callback
def sign_in(username, password):
    return cl.User(identifier=username) if password == "open-sesame" else None


@cl.set_chat_profiles
async def profiles():
    return [cl.ChatProfile("Sales", "Buying"), cl.ChatProfile("Help desk", "Returns", default=True)]


@cl.on_chat_start
async def start():
    await asyncio.sleep(0.5)
    cl.user_session.set("history", [])
    await cl.Message("Welcome! Ask me anything.").send()


@cl.on_message
async def answer(message):
    history, reply = cl.user_session.get("history"), cl.Message("")
    history.append({"role": "user", "content": message.content})
    async for chunk in await client.chat.completions.create(model="stub", messages=history, stream=True):
        delta = chunk.choices[0].delta
        if thought := getattr(delta, "reasoning_content", ""):
            async with cl.Step("Thinking") as step:
                await step.stream_token(thought)
        for call in delta.tool_calls or ():
            async with cl.Step(call.function.name, type="tool") as step:
                step.input, step.output = json.loads(call.function.arguments), "Sent."
        await reply.stream_token(delta.content or "")
    history.append({"role": "assistant", "content": reply.content})
    await reply.send()
