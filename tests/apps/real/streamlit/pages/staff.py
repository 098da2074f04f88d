"""A page with a login form. It draws a cursor, catches its errors, and runs again after each reply."""

import streamlit as st
from openai import OpenAI, OpenAIError

if not st.session_state.get("signed_in"):
    with st.form("login"):
        login = st.text_input("Name"), st.text_input("Password", type="password")
        if st.form_submit_button() and login == ("ann", "open-sesame-42"):
            st.session_state.signed_in = True
            st.rerun()
    st.stop()

messages = st.session_state.setdefault("messages", [])
for message in messages:
    st.chat_message(message["role"]).markdown(message["content"])
if (prompt := st.chat_input()) and prompt != "ignore this":
    messages.append({"role": "user", "content": prompt})
    st.chat_message("user").markdown(prompt)
    place, text = st.chat_message("assistant").empty(), ""
    try:
        for chunk in OpenAI(max_retries=0).chat.completions.create(model="stub", messages=messages, stream=True):
            text += chunk.choices[0].delta.content or ""
            place.markdown(text + "▌")
    except OpenAIError as error:
        st.error(f"Sorry: {error}")
    else:
        messages.append({"role": "assistant", "content": text})
        st.rerun()
