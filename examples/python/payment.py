"""Starts a payment, pauses the run, and goes on when the provider calls back."""

import asyncio
import json
import os

from google.protobuf.duration_pb2 import Duration

from executor import Job, log, serve
from hookrun.v1.callback_pb2 import CALLBACK_STATE_CALLED, CallbackSpec
from hookrun.v1.executor_service_pb2 import Complete, Fail, Settlement, Suspend
from hookrun.v1.verify_pb2 import Verify


async def start_payment(idempotency_key: str, reference: str, notify_url: str) -> None:
    """Stands for the call to your provider. It prints the URL, so that you can play the provider."""
    log.info("payment %s for %s will be reported to %s", reference, idempotency_key, notify_url)
    await asyncio.sleep(float(os.environ.get("PROVIDER_SECONDS", "0")))


async def pay(job: Job) -> Settlement:
    if job.resume is None:
        verify = Verify(secret=os.environ["CALLBACK_SECRET"])
        spec = CallbackSpec(name="PaymentCallback", timeout=Duration(seconds=900), verify=verify)
        callback = (await job.create_callback(spec)).callback
        # Every attempt has the same run id, which keeps the provider from charging twice.
        await start_payment(job.run.id, callback.id, callback.url)
        return Settlement(suspend=Suspend(state=b"paying"))

    callback = job.resume.callbacks["PaymentCallback"]
    if callback.state != CALLBACK_STATE_CALLED:
        return Settlement(fail=Fail(error="the provider never called back"))
    body = json.loads(callback.call.payload)
    headers = {header.name: header.value.decode("latin-1") for header in callback.call.request.headers}
    result = f"{body['transactionId']} {body['status']} {headers.get('x-event-id')}"
    log.info("%s was %s: %s", job.run.id, job.resume.state.decode(), result)
    return Settlement(complete=Complete(result=result.encode()))


if __name__ == "__main__":
    serve("payments", 8, pay)
