// Marks each order of ../pipelines/orders.yaml, and sends it on as a PATCH to ORDERS_URL/{id}.

// JSON.parse would round a long id, and turn 1.10 into 1.1.
import { isLosslessNumber, parse, stringify } from "lossless-json";

import { type Job, type Outcome, required, serve } from "./executor";

const ordersUrl = required("ORDERS_URL");

function fields(value: unknown): Record<string, unknown> {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value) && !isLosslessNumber(value);
  if (!isObject) throw new Error("an order and its metadata must be objects");
  return { ...value };
}

/** Throws for an order that can never be sent. */
function prepare(output: Buffer): { url: string; body?: string } {
  const order = fields(parse(String(output)));
  const id = typeof order.id === "string" || isLosslessNumber(order.id) ? order.id.toString() : "";
  // Even percent-encoded, these would lead to another path.
  if (["", ".", ".."].includes(id)) throw new Error("the order has no usable id");
  order.metadata = { ...fields(order.metadata ?? {}), received_by: "hookrun" };
  return { url: `${ordersUrl}/${encodeURIComponent(id)}`, body: stringify(order) };
}

async function sendOn(job: Job): Promise<Outcome> {
  let request;
  try {
    request = prepare(job.output);
  } catch (error) {
    return { fail: { error: String(error) } };
  }
  const response = await fetch(request.url, {
    method: "PATCH",
    headers: { "Content-Type": "application/json", "Idempotency-Key": job.run.id },
    body: request.body,
    redirect: "manual",
    signal: AbortSignal.any([job.signal, AbortSignal.timeout(30_000)]),
  });
  await response.body?.cancel();
  return [200, 204].includes(response.status) ? { complete: {} } : { retry: { error: `the reply was ${response.status}` } };
}

void serve("order-updates", 8, sendOn);
