"""The harness of the end-to-end tests and the benchmarks. It knows hutch only from outside.

hutch      runs the built program in a world of its own, and checks what it left behind
model      a scripted model server; `replies` are what it plays, `history` is what it refuses
engine     the Docker engine, or a private one; `engine_proxy` makes one misbehave
git        scratch repositories, and a trap for what is planted in them
processes  finds the processes that a test caused
network    an empty network namespace, for defaults that reach outward
internet   a private one for the gate: `dns`, `web` and `tcp` serve it, `tinyproxy` is a company's
box        a sandbox that stays up between a test's commands
store      the stored conversations, and the fixtures of released versions
terminal   a pseudo-terminal to type at
"""
