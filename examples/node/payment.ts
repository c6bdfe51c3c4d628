// Starts a payment, pauses the run, and goes on when the provider calls back.

import { setTimeout as sleep } from "node:timers/promises";

import { type Job, type Outcome, required, serve } from "./executor";

interface Report {
  transactionId: string;
  status: string;
}

/** Stands for the call to your provider. It prints the URL, so that you can play the provider. */
async function startPayment(idempotencyKey: string, reference: string, notifyUrl: string, signal: AbortSignal): Promise<void> {
  console.log(`payment ${reference} for ${idempotencyKey} will be reported to ${notifyUrl}`);
  await sleep(1000 * Number(process.env.PROVIDER_SECONDS ?? 0), undefined, { signal });
}

async function pay(job: Job): Promise<Outcome> {
  if (!job.resume) {
    const spec = { name: "PaymentCallback", timeout: { seconds: 900 }, verify: { secret: required("CALLBACK_SECRET") } };
    const { callback } = await job.createCallback(spec);
    if (!callback) throw new Error("no callback was made");
    // Every attempt has the same run id, which keeps the provider from charging twice.
    await startPayment(job.run.id, callback.id, callback.url, job.signal);
    return { suspend: { state: Buffer.from("paying") } };
  }

  const call = job.resume.callbacks.PaymentCallback?.call;
  if (!call) return { fail: { error: "the provider never called back" } };
  const body = JSON.parse(String(call.payload)) as Report;
  const eventId = call.request?.headers.find((header) => header.name === "x-event-id")?.value;
  const result = `${body.transactionId} ${body.status} ${String(eventId)}`;
  console.log(`${job.run.id} was ${String(job.resume.state)}: ${result}`);
  return { complete: { result: Buffer.from(result) } };
}

void serve("payments", 8, pay);
