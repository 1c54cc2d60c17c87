import numpy as np

from shared.memo import ENTRY_BYTES, Memo


def test_a_memo_makes_each_value_once_until_it_is_full():
    memo, made = Memo(3 * (ENTRY_BYTES + 800)), []

    def values(keys):
        def make(places):
            made.extend(keys[place] for place in places)
            return [np.full(100, float(keys[place])) for place in places]

        return [value[0] for value in memo.each(keys, make)]

    assert values([1, 2, 1]) == [1, 2, 1]
    assert values([2, 3, 4]) == [2, 3, 4]
    assert made == [1, 2, 3, 4]
    assert values([2]) == [2]
    assert made[4:] == [2]
