"""Cleans each lead of ../pipelines/leads.yaml, and inserts it into the PostgreSQL at CRM_DATABASE_URL."""

import json
import os

import psycopg

from executor import Job, serve
from hookrun.v1.executor_service_pb2 import Complete, Fail, Settlement

# A run can arrive twice, so a lead that is there already is left alone.
INSERT = "insert into leads (lead_id, email, source) values (%s, %s, %s) on conflict (lead_id) do nothing"


def clean(lead: object) -> tuple[str, str, str] | None:
    match lead:
        case {"id": str(lead_id), "email": str(email), **rest} if lead_id and email.strip():
            source = rest.get("source")
            return lead_id, email.strip().lower(), source if isinstance(source, str) else "webhook"
    return None


async def insert(job: Job) -> Settlement:
    # Numbers are read as their text, which keeps every digit of an id.
    row = clean(json.loads(job.output, parse_int=str, parse_float=str))
    if row is None:
        return Settlement(complete=Complete(result=b"skipped: it needs an id and an email"))
    try:
        async with await psycopg.AsyncConnection.connect(os.environ["CRM_DATABASE_URL"]) as database:
            await database.execute(INSERT, row)
    except (psycopg.DataError, UnicodeError) as error:
        return Settlement(fail=Fail(error=f"PostgreSQL cannot hold this lead: {error!r}"))
    return Settlement(complete=Complete())


if __name__ == "__main__":
    serve("leads", 4, insert)
