"""How closely `tokens_per_s` is kept to, as a game at 60 fps sees it: python -m benchmarks.token_rate"""

import itertools
import statistics
import time

import engine_plugin as ep

_SECONDS = 4
_STORY = "Tell me a very long story about a dragon."


def arrivals(ai: ep.Engine, gpt: ep.Instance, rate: int) -> list[float]:
    times: list[float] = []
    options = ep.GptOptions(max_tokens=rate * _SECONDS + 1, tokens_per_s=rate, temperature=0)
    job = gpt.submit(lambda _: times.append(time.perf_counter()), text=_STORY, options=options)
    while not job.done:
        ai.begin_frame()
        ai.end_frame()
        time.sleep(1 / 60)
    return times[:-1]


def main() -> None:
    with ep.Engine() as ai:
        gpt = ai.create("gpt", "smollm2-135m")
        for rate in (3, 10, 30):
            times = arrivals(ai, gpt, rate)
            gaps_ms = [1000 * (later - earlier) for earlier, later in itertools.pairwise(times)]
            print(
                f"asked {rate}/s: got {1000 / statistics.mean(gaps_ms):.2f}/s; "
                f"median gap {statistics.median(gaps_ms):.0f} ms, longest {max(gaps_ms):.0f} ms"
            )


if __name__ == "__main__":
    main()
