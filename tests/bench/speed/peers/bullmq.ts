// The usual Node stack. `receive` checks an HMAC and the JSON, and answers once BullMQ has the job; `work` completes jobs,
// and `post` sends each to an endpoint first.
import { createHmac, createSecretKey, timingSafeEqual } from "node:crypto";
import { type Job, Queue, Worker } from "bullmq";
import Fastify from "fastify";
import { Redis } from "ioredis";
import { Pool } from "undici";

const QUEUE = "deliveries";
const key = createSecretKey(Buffer.from("bench-secret"));
const connection = new Redis({ host: "127.0.0.1", port: 7500, enableAutoPipelining: true, maxRetriesPerRequest: null });

function isSigned(body: Buffer, header: unknown): boolean {
  const expected = Buffer.from(`sha256=${createHmac("sha256", key).update(body).digest("hex")}`);
  const given = Buffer.from(String(header));
  return given.length === expected.length && timingSafeEqual(given, expected);
}

async function receive(): Promise<void> {
  const [queue, server] = [new Queue(QUEUE, { connection }), Fastify()];
  server.addContentTypeParser("application/json", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  server.post<{ Body: Buffer }>("/hook", async ({ body, headers }, reply) => {
    if (!isSigned(body, headers["x-hub-signature-256"])) return reply.code(401).send();
    await queue.add("delivery", JSON.parse(body.toString()), { jobId: String(headers["x-github-delivery"]) });
    return reply.code(202).send();
  });
  await server.listen({ host: "127.0.0.1", port: 7503 });
}

function poster(): (job: Job) => Promise<void> {
  const pool = new Pool("http://127.0.0.1:7504", { connections: 256 });
  return async ({ id, data }: Job<unknown>) => {
    const headers = { "content-type": "application/json", "webhook-id": id };
    const { statusCode, body } = await pool.request({ method: "POST", path: "/", headers, body: JSON.stringify(data) });
    await body.dump();
    if (statusCode >= 300) throw new Error(`the reply was ${statusCode}`);
  };
}

// With the concurrency and the retention that Hookrun's executor and trigger have.
async function work(handle: (job: Job) => Promise<void>): Promise<void> {
  let completed = 0;
  const worker = new Worker(QUEUE, handle, { connection, concurrency: 256, removeOnComplete: { count: 10_000 } });
  worker.on("completed", () => completed++);
  process.on("SIGTERM", () => void worker.close().then(() => console.log(`completed ${completed}`)));
  await worker.waitUntilReady();
}

const role = process.argv[2];
await (role === "receive" ? receive() : work(role === "post" ? poster() : () => Promise.resolve()));
console.log("ready");
