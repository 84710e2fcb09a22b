"""Healthy links that post as the bridge does, in a process of their own.

In the load's process, the time spent on sending the load would count as their wait.
"""

import asyncio
import json
import math
import sys
import time

from tests.support.processes import KEY

RATE_HZ = 10
HEALTHY = {"rssi": 150, "remrssi": 150, "noise": 40, "remnoise": 40}


def head(route, size_bytes, method="POST"):
    lines = f"{method} {route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
    return f"{lines}Content-Length: {size_bytes}\r\n\r\n".encode()


async def status_of(reader):
    answer = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
    return int(answer.split()[1])


def samples(times_s):
    return json.dumps([{"time_s": s, "radio_status": HEALTHY} for s in times_s]).encode()


async def fly(port, *names):
    """Until standard input closes. Prints when each sample was due, its wait and its status."""
    start_s, landed_s, answers = time.time(), math.inf, []

    async def post(name, start_s):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        sent = 0
        while (next_s := start_s + sent / RATE_HZ) < landed_s:
            await asyncio.sleep(next_s - time.time())
            due = max(int((time.time() - start_s) * RATE_HZ) + 1, sent + 1)
            times_s = [start_s + i / RATE_HZ for i in range(sent, due)]
            body = samples(times_s)
            writer.write(head(f"/v1/links/{name}/samples", len(body)) + body)
            status = await status_of(reader)
            answers.extend((s, time.time() - s, status) for s in times_s)
            sent = due
        writer.close()

    flying = asyncio.gather(
        *(post(name, start_s + i / len(names) / RATE_HZ) for i, name in enumerate(names))
    )
    await asyncio.sleep(1)
    print("flying", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    landed_s = time.time()
    await flying
    print(json.dumps(answers))


if __name__ == "__main__":
    asyncio.run(fly(*sys.argv[1:]))
