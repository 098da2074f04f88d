import sys

import streamlit as st
from openai import OpenAI

sys.tracebacklimit = 0  # so that the recordings hold no paths


def words(messages):
    for chunk in OpenAI(max_retries=0).chat.completions.create(model="stub", messages=messages, stream=True):
        delta = chunk.choices[0].delta
        if thought := getattr(delta, "reasoning_content", None):
            st.status("Thinking", state="complete").write(thought)
        for call in delta.tool_calls or ():
            st.status(f"Used tool {call.function.name}", state="complete").code(call.function.arguments)
        yield delta.content or ""


st.title("Returns")
st.chat_message("assistant").write("How can I help?")
messages = st.session_state.setdefault("messages", [])
for message in messages:
    st.chat_message(message["role"]).write(message["content"])
if prompt := st.chat_input():
    messages.append({"role": "user", "content": prompt})
    st.chat_message("user").write(prompt)
    with st.chat_message("assistant"):
        messages.append({"role": "assistant", "content": st.write_stream(words(messages))})
st.caption("Answers may be wrong.")
