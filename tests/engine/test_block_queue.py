import random

from hypothesis import given, settings
from hypothesis import strategies as st

from compstat_dist.engine.block_queue import open_queue
from compstat_dist.engine.execution.task import Result
from compstat_dist.inference.method import Round


def make_round(start, lanes):
    return Round(0, range(start, 60), carries=[start] * lanes if lanes else None)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.integers(0, 3), st.integers(0, 2**32))
def test_blocks_come_out_in_order_through_losses_and_restarts(lanes, seed):
    chance = random.Random(seed)
    queue, running, merged = open_queue(make_round(0, lanes)), [], []
    while queue.cursor < 60:
        if piece := queue.take(chance.randint(1, 7), head_only=chance.random() < 0.2):
            assert piece.carry == (piece.blocks.start if lanes else None)
            running.append(piece)
        if running and chance.random() < 0.5:
            lane, blocks, _ = running.pop(chance.randrange(len(running)))
            if chance.random() < 0.2:
                queue.give_back(lane, blocks)
            else:
                stop = blocks.stop if lanes else chance.randint(blocks.start + 1, blocks.stop)
                queue.receive(blocks, Result(lane, blocks.start, stop, carry=stop))
        while results := queue.pop():
            assert [result.lane for result in results] == list(range(lanes or 1))
            assert len({(result.start, result.stop) for result in results}) == 1
            merged += range(results[0].start, results[0].stop)
        if chance.random() < 0.05:
            waiting = dict(queue.waiting)
            queue, running = open_queue(make_round(queue.cursor, lanes)), []
            queue.restore(waiting.values())
            assert queue.waiting == waiting
    assert merged == list(range(60))
    assert queue.waiting_bytes == 0
