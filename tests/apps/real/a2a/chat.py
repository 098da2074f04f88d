import json
import os
from collections import defaultdict

from a2a.helpers import new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, TaskState
from openai import AsyncOpenAI
from starlette.applications import Starlette

histories = defaultdict(list)
model = AsyncOpenAI(max_retries=0)


class Chat(AgentExecutor):
    """A2A has no words for reasoning or a tool call, so this marks them as ADK's agents do."""

    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task, prompt = TaskUpdater(event_queue, context.task_id, context.context_id), context.get_user_input()
        await task.start_work(task.new_agent_message([new_text_part("Looking that up...")]))
        if prompt == "Where is it?":
            await task.requires_input(task.new_agent_message([new_text_part("Which order?")]))
        elif context.current_task:
            await task.complete(task.new_agent_message([new_text_part(f"Order {prompt} is on its way.")]))
        else:
            histories[context.context_id].append({"role": "user", "content": prompt})
            try:
                await self.answer(task, histories[context.context_id])
                await task.complete()
            except Exception as error:
                await task.failed(task.new_agent_message([new_text_part(str(error))]))

    async def answer(self, task, messages):
        has_begun = False
        async for chunk in await model.chat.completions.create(model="stub", messages=messages, stream=True):
            delta = chunk.choices[0].delta
            for call in delta.tool_calls or ():
                part = new_data_part(
                    {"id": call.id, "name": call.function.name, "args": json.loads(call.function.arguments)}
                )
                part.metadata["adk_type"] = "function_call"
                await task.update_status(TaskState.TASK_STATE_WORKING, task.new_agent_message([part]))
            thought = getattr(delta, "reasoning_content", None)
            if thought or delta.content:
                part = new_text_part(thought or delta.content)
                if thought:
                    part.metadata["adk_thought"] = True
                await task.add_artifact([part], "reply", append=has_begun)
                has_begun = True

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def routes(path, version, streams):
    interface = AgentInterface(
        url=f"{os.environ['URL']}{path}/rpc", protocol_binding="JSONRPC", protocol_version=version
    )
    card = AgentCard(
        name="Shop",
        description="Answers questions about orders.",
        version="1",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=streams),
    )
    handler = DefaultRequestHandler(Chat(), InMemoryTaskStore(), card)
    return [
        *create_agent_card_routes(card, card_url=f"{path}/.well-known/agent-card.json"),
        *create_jsonrpc_routes(handler, f"{path}/rpc", enable_v0_3_compat=version == "0.3"),
    ]


app = Starlette(routes=[*routes("", "1.0", True), *routes("/old", "0.3", True), *routes("/whole", "1.0", False)])
