"""The compiled half of the interleaved traverser: it runs each slot until it needs the network.

A node in the log is also its own stack frame: it holds the state to go back to, the action being tried and
its parent. So a suspended traversal is only the row of one node. `recursive.py` does the same plainly.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from playmill.agents.sampling import list_legal, match_regrets
from playmill.engine.cache import Kernel
from playmill.engine.contract import NOBODY, Observation, Record, Rules
from playmill.engine.kernels import key_function, with_chance_sampled
from playmill.engine.primitives import copy_state, prefetch
from playmill.engine.streams import random_unit
from playmill.learners.cfr.key_table import find_or_add, home_of
from playmill.learners.cfr.log import MAX_WEIGHT, NONE, Log, Plan, Sampling

Array = np.ndarray
OUT_OF_ROOM = -1
_EXTERNAL, _OUTCOME, _SELF_PLAY = map(int, Sampling)

SLOT = np.dtype(
    [
        ("traversal", np.int64),
        ("node", np.int64),  # the newest open node; NONE in a free slot
        ("source", np.int64),  # the node whose answer that one awaits, or NONE
    ]
)
CURSOR = np.dtype([(name, np.int64) for name in ("started", "nodes", "edges", "asked")])


class Desk(NamedTuple):
    """The scheduler's working memory."""

    cursor: Array
    slots: Array
    slot_states: Array
    game_streams: Array
    """For each traversal."""
    table: Array
    """From a key to the first node that had it, whose answer later ones share."""
    features: Array
    """The batch."""
    asking: Array
    """The node of each of its rows."""
    mask: Array
    rewards: Array


@register_jitable
def _sampled_odds(log: Log, plan: Plan, node: Record, place: int) -> float:
    exploration = plan.exploration if node.own or plan.sampling == _SELF_PLAY else 0.0
    return exploration / node.count + (1 - exploration) * log.odds[node.first + place]


@register_jitable
def _first_to_try(log: Log, plan: Plan, node: Record) -> int:
    if node.own and plan.sampling == _EXTERNAL:
        return 0
    left, chosen = np.float64(random_unit(log.traversals[node.traversal])), 0
    for place in range(node.count):
        odds = _sampled_odds(log, plan, node, place)
        if odds > 0:
            chosen = place
            left -= odds
            if left < 0:
                break
    return chosen


@register_jitable
def _take_answer(log: Log, plan: Plan, slot: Record) -> None:
    node, source = log.nodes[slot.node], log.nodes[slot.source]
    for place in range(node.count if slot.node != slot.source else 0):
        log.odds[node.first + place] = log.odds[source.first + place]
    node.taken, slot.source = _first_to_try(log, plan, node), NONE


@register_jitable
def _back_up(log: Log, plan: Plan, slot: Record, state: Record) -> None:
    """Close nodes from a leaf upwards, as far as one that has another action to try."""
    value = 0.0
    while slot.node != NONE:
        node = log.nodes[slot.node]
        # In a long game these have left the cache. This way their waits overlap.
        prefetch(log.nodes, node.parent)
        prefetch(log.nodes, node.parent + 1)
        prefetch(log.odds, node.first)
        prefetch(log.regrets, node.first)
        value += node.reward
        if node.own and plan.sampling != _SELF_PLAY:
            if plan.sampling == _OUTCOME:
                value /= _sampled_odds(log, plan, node, node.taken)
            log.regrets[node.first + node.taken] = value
            node.value += log.odds[node.first + node.taken] * value
            if plan.sampling == _EXTERNAL and node.taken + 1 < node.count:
                node.taken += 1
                copy_state(state, log.states[slot.node])
                return
            value = node.value
            for edge in range(node.first, node.first + node.count):
                log.regrets[edge] -= value
        slot.node = node.parent
    log.traversals[slot.traversal].value += value


@register_jitable
def _open_node(desk: Desk, log: Log, plan: Plan, slot: Record, state: Record, seat: int, depth: int) -> None:
    """Add the state, whose legal actions are in `desk.mask`, as a child of the slot's node."""
    cursor, traversal = desk.cursor[0], log.traversals[slot.traversal]
    node = log.nodes[cursor.nodes]
    node.traversal, node.parent, node.depth, node.seat = slot.traversal, slot.node, depth, seat
    node.own, node.value, node.weight = seat == traversal.seat, 0, 1
    if plan.sampling == _OUTCOME and slot.node != NONE:
        parent = log.nodes[slot.node]
        chance = _sampled_odds(log, plan, parent, parent.taken) if parent.own else 1.0
        node.weight = min(parent.weight / chance, MAX_WEIGHT)
    node.first, node.count = cursor.edges, list_legal(desk.mask, log.actions[cursor.edges :])
    for edge in range(node.first, node.first + node.count):
        log.odds[edge], log.regrets[edge] = 1, 0
    node.answered = node.count == 1
    copy_state(log.states[cursor.nodes], state)
    slot.node = slot.source = cursor.nodes
    cursor.nodes += 1
    cursor.edges += node.count
    traversal.nodes += 1


@register_jitable
def _is_leaf(traversal: Record, plan: Plan, over: bool, depth: int) -> bool:
    if over:
        traversal.endings += 1
    elif depth >= plan.max_depth:
        traversal.depth_cut_offs += 1
    elif traversal.nodes >= plan.max_nodes:
        traversal.node_cut_offs += 1
    else:
        return False
    return True


@cache
def scheduler_kernel(rules: Rules, features: Observation) -> Kernel:
    """Takes the last batch's outputs, and gives the size of the next: 0 when all is done."""
    restart, move = with_chance_sampled(rules)
    player, truncated, legal, write = rules.player, rules.truncated, rules.legal, features.write
    key = key_function(rules, features)

    @register_jitable
    def descend(desk: Desk, log: Log, params: Record, slot: Record, state: Record) -> int:
        """Try the node's action, or start the next traversal in a free slot. Gives the new depth."""
        desk.rewards[0] = desk.rewards[1] = 0
        if slot.node == NONE:
            slot.traversal = desk.cursor[0].started
            desk.cursor[0].started += 1
            state.stream, traversal = desk.game_streams[slot.traversal], log.traversals[slot.traversal]
            restart(state, params, desk.rewards)
            traversal.value = desk.rewards[traversal.seat]
            return 0
        node = log.nodes[slot.node]
        move(state, params, np.int64(log.actions[node.first + node.taken]), desk.rewards)
        node.reward = desk.rewards[log.traversals[slot.traversal].seat]
        return node.depth + 1

    @register_jitable
    def request(desk: Desk, log: Log, params: Record, slot: Record, state: Record, seat: int) -> None:
        cursor, node = desk.cursor[0], log.nodes[slot.node]
        node.key = key(state, params, seat, desk.mask, desk.features[cursor.asked])
        # The features may go unused, but writing them first hides the wait for the table.
        prefetch(desk.table, home_of(desk.table, node.key))
        write(state, params, seat, desk.features[cursor.asked])
        slot.source = find_or_add(desk.table, log.nodes, node.key, slot.node)
        if slot.source == slot.node:
            desk.asking[cursor.asked] = slot.node
            cursor.asked += 1

    @register_jitable
    def run_slot(desk: Desk, log: Log, plan: Plan, params: Record, slot: Record, state: Record) -> bool:
        """False if the log is full."""
        cursor = desk.cursor[0]
        while slot.node != NONE or cursor.started < len(log.traversals):
            if slot.source != NONE:
                if not log.nodes[slot.source].answered:
                    break
                _take_answer(log, plan, slot)
            depth = descend(desk, log, params, slot, state)
            seat = player(state, params)
            over = seat == NOBODY or truncated(state, params)
            if _is_leaf(log.traversals[slot.traversal], plan, over, depth):
                _back_up(log, plan, slot, state)
                continue
            if cursor.nodes == len(log.nodes) or cursor.edges + len(desk.mask) > len(log.actions):
                return False
            for action in range(len(desk.mask)):
                desk.mask[action] = False
            legal(state, params, desk.mask)
            _open_node(desk, log, plan, slot, state, seat, depth)
            if not log.nodes[slot.node].answered:
                request(desk, log, params, slot, state, seat)
        return True

    def schedule(desk: Desk, log: Log, plan: Plan, params: Record, outputs: Array) -> int:
        cursor = desk.cursor[0]
        for row in range(cursor.asked):
            node = log.nodes[desk.asking[row]]
            match_regrets(
                outputs[row], log.actions[node.first : node.first + node.count], log.odds[node.first :]
            )
            node.answered = True
        cursor.asked = 0
        for index in range(len(desk.slots)):
            if not run_slot(desk, log, plan, params, desk.slots[index], desk.slot_states[index]):
                return OUT_OF_ROOM
        return cursor.asked

    return Kernel(schedule)
