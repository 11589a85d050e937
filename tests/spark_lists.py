"""A stand-in for a Spark session, made of lists, so that many cases of the engine can be tried in little time.

Functions and results are pickled, as Spark would pickle them, and each bucket gets its messages in reverse order.
"""

import pickle
from functools import reduce
from types import SimpleNamespace

from pyspark import cloudpickle


def sent(thing):
    return pickle.loads(cloudpickle.dumps(thing))


class Parts:
    def __init__(self, partitions):
        self.partitions = sent(partitions)

    def mapPartitionsWithIndex(self, function):
        function = sent(function)
        return Parts([list(function(at, iter(own))) for at, own in enumerate(sent(self.partitions))])

    def flatMap(self, function):
        return self.mapPartitionsWithIndex(lambda _, items: [made for item in items for made in function(item)])

    def map(self, function):
        return self.flatMap(lambda item: [function(item)])

    def partitionBy(self, count, number):
        messages = self.collect()[::-1]
        return Parts([[each for each in messages if number(each[0]) % count == at] for at in range(count)])

    def collect(self, **_):
        return [item for own in self.partitions for item in own]

    def reduce(self, function):
        return reduce(function, self.collect())

    def getNumPartitions(self):
        return len(self.partitions)

    def persist(self, *_):
        return self

    toLocalIterator, treeReduce, unpersist = collect, reduce, persist


class Context:
    defaultParallelism = 1

    def parallelize(self, items, _):
        return Parts([[item] for item in items])

    def union(self, several):
        return Parts([own for parts in several for own in parts.partitions])

    def broadcast(self, value):
        return SimpleNamespace(value=sent(value), destroy=int)


def session(rows_per_task):
    return SimpleNamespace(sparkContext=Context(), conf={"spark.linkwright.rowsPerTask": str(rows_per_task)}, read=None)
