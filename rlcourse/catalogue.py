"""Every lesson and every algorithm that trains, listed once, in the order of the course.

The commands, `load`, the exercise bank, the tests and the tables in the docs all read these lists. After a
change, run `python -m tools.generate`. This file imports nothing of ours, so reading it never loads PyTorch.
"""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Lesson:
    notebook: str  # its name in notebooks/, exercises/ and solutions/, which never changes once released
    workbook: str  # its module in checks/bank/
    title: str
    question: str  # the question behind it
    minutes: int  # of reading
    project: str = ""  # the one that follows it: "build_dqn" is checks/projects/dqn.py
    has_algorithm: bool = True  # whether it states one in a box

    @property
    def number(self) -> int:
        return int(self.notebook.partition("_")[0])


@dataclasses.dataclass(frozen=True)
class Track:
    """Some lessons, by number, in the order to take them."""

    title: str
    about: str
    numbers: tuple[int, ...]

    @property
    def lessons(self) -> list[Lesson]:
        by_number = {lesson.number: lesson for lesson in LESSONS}
        return [by_number[number] for number in self.numbers]


@dataclasses.dataclass(frozen=True)
class Algorithm:
    name: str  # its module in algorithms/, which has Config, PRESETS, train and, but for text, make_agent
    actions: tuple[str, ...]  # the kinds that it takes: "discrete", "box", "multi", "slate", "text" or "game"
    also_public: tuple[str, ...] = ()  # its equations, beyond those that `train` takes as arguments
    recommended: bool = False  # whether to suggest it when another algorithm refuses such actions
    steps_env: bool = True  # False where `train` needs more than a Gymnasium id, such as data or a game


LESSONS = (
    Lesson("00_autograd", "autograd", "Autograd", "What does `backward` do?", 50, has_algorithm=False),
    Lesson("01_bandits", "bandits", "Bandits", "Why explore at all?", 60),
    Lesson("02_value_iteration", "value_iteration", "Value iteration", "What is a state worth?", 65),
    Lesson(
        "03_q_learning",
        "q_learning",
        "Q-learning",
        "Can I learn that without knowing the rules?",
        60,
        project="build_q_learning",
    ),
    Lesson("04_dqn", "dqn", "DQN", "What if the table is a network?", 75, project="build_dqn"),
    Lesson("05_dqn_extensions", "dqn_extensions", "DQN extensions", "Which improvements really help?", 70),
    Lesson(
        "06_reinforce",
        "reinforce",
        "REINFORCE",
        "Can I learn the policy directly?",
        90,
        project="build_reinforce",
    ),
    Lesson("07_actor_critic", "a2c", "Actor-critic", "Which step deserves the credit?", 70),
    Lesson("08_ppo", "ppo", "PPO", "How far can one batch be trusted?", 95, project="build_ppo"),
    Lesson("09_ddpg", "ddpg", "DDPG", "How do I maximise over a real number?", 75),
    Lesson("10_td3", "td3", "TD3", "What if the actor exploits the critic?", 60),
    Lesson("11_sac", "sac", "SAC", "How random should I be?", 85, project="build_sac"),
    Lesson(
        "12_parametric_actions", "parametric", "Parametric actions", "What if the menu keeps changing?", 70
    ),
    Lesson("13_slateq", "slateq", "SlateQ", "What should a recommender show?", 85),
    Lesson("14_debugging", "debugging", "Debugging", "Why isn't it learning?", 70, has_algorithm=False),
    Lesson("15_experiments", "experiments", "Experiments", "Did my change help?", 75, has_algorithm=False),
    Lesson("16_pixels", "pixels", "Pixels", "What if all I have is the screen?", 70),
    Lesson("17_memory", "memory", "Memory", "What if I can't see the whole state?", 75),
    Lesson("18_exploration", "exploration", "Exploration", "What if luck never finds the reward?", 80),
    Lesson("19_imitation", "imitation", "Imitation", "Why not just copy an expert?", 65),
    Lesson("20_offline", "iql", "Offline RL", "What if I may never try anything?", 85),
    Lesson(
        "21_off_policy_evaluation",
        "off_policy",
        "Off-policy evaluation",
        "Can old logs judge a new policy?",
        80,
    ),
    Lesson("22_model_based", "mpc", "Learned models", "What if I could imagine the next step?", 80),
    Lesson("23_alphazero", "alphazero", "AlphaZero", "Can a search be its own teacher?", 90),
    Lesson("24_rlhf", "rlhf", "RLHF", "What if nobody can write the reward down?", 85),
    Lesson("25_dpo", "dpo", "DPO", "Can I skip the reward model?", 65),
    Lesson("26_grpo", "grpo", "GRPO", "Can a reward teach a model to think?", 90, project="build_grpo"),
)

# The lessons that each one builds on, as its "You need" line says.
NEEDS: dict[int, tuple[int, ...]] = {
    0: (),
    1: (0,),
    2: (1,),
    3: (1, 2),
    4: (0, 3),
    5: (4,),
    6: (0, 1, 2, 3),
    7: (3, 6),
    8: (6, 7),
    9: (4,),
    10: (5, 9),
    11: (6, 10),
    12: (4, 8),
    13: (5, 12),
    14: (4, 8, 9),
    15: (8,),
    16: (4,),
    17: (8, 16),
    18: (1, 4),
    19: (0, 6),
    20: (10, 19),
    21: (1, 15),
    22: (3, 11),
    23: (1, 6, 22),
    24: (6, 8),
    25: (24,),
    26: (8, 24),
}

PARTS = (
    Track(
        "Foundations", "Gradients, exploration and values, on numbers small enough to check.", (0, 1, 2, 3)
    ),
    Track("Learning values", "A network learns what each action is worth, and picks the best.", (4, 5)),
    Track("Learning a policy", "Skip the values, and make good actions more likely.", (6, 7, 8)),
    Track("Continuous actions", "Forces and torques, where no list of actions exists.", (9, 10, 11)),
    Track("Very many actions", "Menus that change, and the slates of a recommender.", (12, 13)),
    Track("The craft", "Find the bug, and tell progress from luck.", (14, 15)),
    Track("Harder worlds", "Only a screen, a hidden state, or a reward that luck never finds.", (16, 17, 18)),
    Track(
        "Learning from data", "Copy an expert, improve on a log, and judge a policy untried.", (19, 20, 21)
    ),
    Track("Planning", "Think ahead, with a learned model or with the rules of a game.", (22, 23)),
    Track("Language models", "Train a transformer on preferences, and then to reason.", (24, 25, 26)),
)

ROUTES = {
    "ppo": Track(
        "The short road to PPO", "The algorithm that most projects start with.", (0, 1, 2, 3, 6, 7, 8)
    ),
    "language": Track(
        "To language models",
        "How chat and reasoning models are trained.",
        (0, 1, 2, 3, 6, 7, 8, 24, 25, 26),
    ),
    "robotics": Track(
        "To robotics",
        "Continuous control, and what to do when every real trial is costly.",
        (*range(12), 19, 20, 22),
    ),
}

ALGORITHMS = (
    Algorithm("q_learning", ("discrete",)),
    Algorithm("dqn", ("discrete",), also_public=("epsilon_greedy",), recommended=True),
    Algorithm("reinforce", ("discrete", "box", "multi")),
    Algorithm("a2c", ("discrete", "box", "multi"), also_public=("td_errors", "explained_variance")),
    Algorithm(
        "ppo", ("discrete", "box", "multi"), also_public=("clip_fraction", "prepare"), recommended=True
    ),
    Algorithm("ddpg", ("box",), also_public=("improve",)),
    Algorithm("td3", ("box",)),
    Algorithm("sac", ("box",), also_public=("sample",), recommended=True),
    Algorithm(
        "slateq",
        ("slate",),
        also_public=("top_k_slate", "greedy_slate", "enumerated_slate", "choice_loss", "LogitChoice"),
        recommended=True,
    ),
    Algorithm("recurrent_ppo", ("discrete", "box", "multi")),
    Algorithm("imitation", ("discrete", "box", "multi"), steps_env=False),
    Algorithm("td3_bc", ("box",), steps_env=False),
    Algorithm("iql", ("discrete", "box"), steps_env=False),
    Algorithm("mpc", ("box",), also_public=("imagine", "cross_entropy_search")),
    Algorithm("alphazero", ("game",), also_public=("value_labels",), steps_env=False),
    Algorithm("rlhf", ("text",), also_public=("fit_reward", "best_of_n"), steps_env=False),
    Algorithm("dpo", ("text",), also_public=("best_policy", "implicit_rewards"), steps_env=False),
    Algorithm(
        "grpo",
        ("text",),
        also_public=(
            "centred_advantages",
            "leave_one_out_advantages",
            "mean_over_answers",
            "mean_over_tokens",
            "pass_at_k",
        ),
        steps_env=False,
    ),
)


def actions_of(name: str) -> tuple[str, ...]:
    for algorithm in ALGORITHMS:
        if algorithm.name == name:
            return algorithm.actions
    raise ValueError(
        f"{name!r} is not in the course's catalogue, so say which actions it takes, "
        f"as in spaces.require({name!r}, 'discrete', 'box')."
    )


def recommended_for(kind: str) -> list[str]:
    return [algorithm.name for algorithm in ALGORITHMS if algorithm.recommended and kind in algorithm.actions]
