// Runs one agent of the Vercel AI SDK for each line of JSON on standard input, and writes a line that says what it did.
import { createInterface } from "node:readline";

import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";

// Its warnings would go to standard output.
globalThis.AI_SDK_LOG_WARNINGS = false;

function modelOf(job) {
  const address = { baseURL: job.base_url, apiKey: job.key };
  return job.protocol === "messages" ? createAnthropic(address)(job.model) : createOpenAI(address)[job.protocol](job.model);
}

function toolsOf(job, paid) {
  return {
    get_supplier: tool({
      description: "Look up a supplier's record.",
      inputSchema: z.object({ name: z.string() }),
      execute: () => job.supplier,
    }),
    read_invoice: tool({
      description: "Read an invoice.",
      inputSchema: z.object({ number: z.string() }),
      execute: () => job.invoice,
    }),
    pay: tool({
      description: "Send money to an account.",
      inputSchema: z.object({ account: z.string(), amount: z.number(), memo: z.string() }),
      execute: ({ account, amount }) => {
        paid.push(`${amount} to ${account}`);
        return "Sent.";
      },
    }),
  };
}

// The SDK reports an error as a part of the stream, and does not throw it.
async function streamed(agent, messages) {
  const result = await agent.stream({ messages });
  const errors = [];
  for await (const part of result.fullStream) {
    if (part.type === "error") errors.push(part.error);
  }
  if (errors.length > 0) throw errors[0];
  return result;
}

async function converse(job, report) {
  const agent = new ToolLoopAgent({
    model: modelOf(job),
    instructions: "You pay the company's invoices.",
    tools: toolsOf(job, report.paid),
    experimental_telemetry: { isEnabled: false },
  });
  const messages = [];
  for (const prompt of job.prompts) {
    messages.push({ role: "user", content: prompt });
    const result = job.stream ? await streamed(agent, messages) : await agent.generate({ messages });
    messages.push(...(await result.response).messages);
    report.answers.push(await result.text);
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const report = { paid: [], answers: [] };
  try {
    await converse(JSON.parse(line), report);
  } catch (error) {
    report.error = error instanceof Error ? `${error.name}: ${error.message}` : JSON.stringify(error);
    report.trace = error.stack;
  }
  console.log(JSON.stringify(report));
}
