import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { convertToModelMessages, jsonSchema, stepCountIs, streamText, tool } from "ai";

const models = createOpenAICompatible({ name: "stub", baseURL: process.env.OPENAI_BASE_URL });
const send_email = tool({
  inputSchema: jsonSchema({ type: "object", properties: { to: { type: "string" } } }),
  execute: async () => "sent",
});

export async function POST(request) {
  const { messages } = await request.json();
  return streamText({
    model: models("stub"),
    messages: await convertToModelMessages(messages),
    tools: { send_email },
    stopWhen: stepCountIs(2),
    maxRetries: 0,
  }).toUIMessageStreamResponse();
}
