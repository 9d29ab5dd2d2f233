"""What the checker accepts must work in the real loop: each finale, on the differently written answers.

For one module alone: pytest tests/checks/test_finales.py -k dqn
"""

import textwrap

import matplotlib.pyplot as plt
import pytest

from rlcourse.checks import bank


def as_a_learner_would_name_it(exercise):
    def answer(*arguments):
        return exercise.alternative(*arguments)

    answer.__name__ = exercise.name
    return answer


class Finale:
    module = ""

    @pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
    def test_finale_works_with_other_right_answers(self):
        book, namespace = bank.workbook(self.module), {}
        plt.switch_backend("agg")
        exec(textwrap.dedent(book.setup), namespace)
        namespace |= {exercise.name: as_a_learner_would_name_it(exercise) for exercise in book.exercises}
        try:
            exec(textwrap.dedent(book.finale_code), namespace)
            exec(textwrap.dedent(book.finale_asserts), namespace)
        finally:
            plt.close("all")


# A class for each workbook, because --dist=loadscope keeps a class, or a file's functions, on one worker.
for name in bank.modules():
    globals()[f"Test_{name}"] = type(f"Test_{name}", (Finale,), {"module": name})
