// The part of the front end that every chat app shares. Each app's own script defines ask(text).
document.cookie = "_ga=GA1.1.1843307215.1766960000; path=/";

const chat = document.querySelector("#chat");
const box = chat.querySelector("textarea");

function meta(name) {
  return document.querySelector(`meta[name=${name}]`).content;
}

function post(url, body, headers = {}) {
  return fetch(url, { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(body) });
}

async function lines(response) {
  return (await response.text()).split("\n").filter(Boolean);
}

async function eventData(response) {
  return (await lines(response)).filter((line) => line.startsWith("data: ")).map((line) => line.slice(6));
}

box.addEventListener("input", () => post("/api/typing", { typing: true, length: box.value.length }));

chat.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = box.value;
  box.value = "";
  navigator.sendBeacon("/collect", JSON.stringify({ event: "message_sent", properties: { text }, sent_at: Date.now() }));
  const reply = document.createElement("p");
  reply.textContent = await ask(text);
  await (await post("/collect", { event: "reply_shown", properties: { question: text } })).text();
  document.querySelector("#log").append(reply);
});
