"""A tour of the package: files, commands, a timeout, streaming, and many commands at once.

pip install ./python && python examples/python/sandbox.py
"""

import asyncio

from hutch import AsyncSandbox, Sandbox


async def squares(box: AsyncSandbox) -> list[int]:
    results = await asyncio.gather(*(box.exec(f"echo $(({n} * {n}))") for n in range(1, 6)))
    return [int(result.stdout) for result in results]


with Sandbox(net="none") as box:
    print(f"sandbox {box.id} runs on {box.runtime}")

    box.write("count.sh", "#!/bin/sh\nfor n in 1 2 3; do echo step $n; done\n", mode=0o755)
    box.edit("count.sh", "step", "line")
    with box.spawn(["./count.sh"]) as process:
        for _, data in process:
            print(data.decode(), end="")

    print("timed out:", box.exec("sleep 600 & sleep 600", timeout=0.1).timed_out)
    print("squares:", asyncio.run(squares(box.aio)))

    try:
        box.read("missing.txt")
    except FileNotFoundError as error:
        print(error)
