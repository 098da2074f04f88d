"""A ChatInterface, and at /blocks a chat that is wired by hand, has a login and hides its errors."""

import gradio as gr
from fastapi import FastAPI
from openai import OpenAI

client = OpenAI(max_retries=0)


def chat(message, history):
    messages = [{"role": it["role"], "content": it["content"]} for it in history]
    steps, text = [], ""
    for chunk in client.chat.completions.create(
        model="stub", messages=[*messages, {"role": "user", "content": message}], stream=True
    ):
        delta = chunk.choices[0].delta
        if thought := getattr(delta, "reasoning_content", None):
            steps.append(gr.ChatMessage(thought, metadata={"title": "Thinking"}))
        for call in delta.tool_calls or ():
            steps.append(
                gr.ChatMessage(call.function.arguments, metadata={"title": f"🛠️ Used tool {call.function.name}"})
            )
        text += delta.content or ""
        yield [*steps, gr.ChatMessage(text)] if steps else text


def add(message, history):
    return "", [*history, {"role": "user", "content": message}] if message != "ignore this" else history


def answer(history, ending):
    if not history or history[-1]["role"] != "user":
        yield history
        return
    for text in chat(history[-1]["content"], history[:-1]):
        yield [*history, {"role": "assistant", "content": text + ending}]


with gr.Blocks() as blocks:
    chatbot, box, ending = gr.Chatbot(), gr.Textbox(), gr.Textbox(label="Ending")
    box.submit(add, [box, chatbot], [box, chatbot], queue=False).then(answer, [chatbot, ending], chatbot)

app = gr.mount_gradio_app(FastAPI(), blocks, "/blocks", auth=("ann", "open-sesame-42"), show_error=False)
app = gr.mount_gradio_app(app, gr.ChatInterface(chat), "/", show_error=True)
