"""How long a dump of 200 threads takes, beside each language's usual tool."""

from pathlib import Path

from harness import JITLENS, tool
from harness.live import ordinary_user
from harness.stuck import LANGUAGES, build, stuck
from measuring import Command, best_costs

IDLE = 200


def peers(language: str, pid: int) -> dict[str, Command]:
    if language == "python":
        spy = [tool("py-spy") / "bin/py-spy", "dump", "-p", pid]
        return {"py-spy dump": spy, "py-spy dump --native": [*spy, "--native"]}
    if language == "java":
        return {"jstack": ["jstack", pid]}
    # eu-stack names no JavaScript frame, and gives 1 if it could not finish some stack.
    return {"eu-stack": ["sh", "-c", f"eu-stack -i -s -p {pid}; [ $? -le 1 ]"]}


def main(folder: Path) -> None:
    with ordinary_user() as (users_folder, as_user):
        commands = build(users_folder)
        for language in LANGUAGES:
            with stuck(*as_user, *commands[language], idle=IDLE) as process:
                dump = [users_folder / "jitlens", "dump", "-p", process.pid]
                tools = {"jitlens dump": [JITLENS, *dump[1:]],
                         "  as an ordinary user": [*as_user, *dump],
                         **peers(language, process.pid)}
                costs = best_costs(list(tools.values()), folder)
            print(f"{language}: {IDLE} idle threads, two in a deadlock and a busy one")
            for name, cost in zip(tools, costs):
                ratio = cost.seconds / costs[0].seconds
                print(f"  {name:24} {cost} {ratio:6.2f} times", flush=True)
