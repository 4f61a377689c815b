"""A Metaflow flow with a schedule, and a foreach of which one step needs a retry."""

import os
import time

from metaflow import FlowSpec, Parameter, current, retry, schedule, step


def scheduled(flow: type[FlowSpec]) -> type[FlowSpec]:
    """Lets the same flow be deployed again without its schedule."""
    cron = os.environ.get("SCHEDULE")
    return schedule(cron=cron)(flow) if cron else flow


@scheduled
class SquaresFlow(FlowSpec):
    pause = Parameter("pause", default=0, help="How many seconds the first step takes.")

    @step
    def start(self) -> None:
        time.sleep(self.pause)
        self.numbers = [2, 3]
        self.next(self.square, foreach="numbers")

    @retry(times=1, minutes_between_retries=0)
    @step
    def square(self) -> None:
        if self.input == 2 and current.retry_count == 0:
            raise RuntimeError("the first attempt fails")
        self.result = self.input**2
        self.next(self.join)

    @step
    def join(self, inputs: list["SquaresFlow"]) -> None:
        self.total = sum(branch.result for branch in inputs)
        self.next(self.end)

    @step
    def end(self) -> None:
        assert self.total == 13


if __name__ == "__main__":
    SquaresFlow()
