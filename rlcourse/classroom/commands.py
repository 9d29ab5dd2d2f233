"""The classroom's subcommands. Each imports what it needs when it runs, so that --help is instant."""

import argparse
import codecs
import collections
import re
import textwrap
from pathlib import Path
from typing import Any


def check(arguments: argparse.Namespace) -> int:
    from rlcourse.checks.result import progress_table
    from rlcourse.classroom.grading import self_check

    results = self_check(arguments.file)
    for result in results:
        if result.status not in ("passed", "not started"):
            print(
                f"{result.exercise}\n{textwrap.indent(f'{result.hint}{chr(10)}{result.details}', '    ')}\n"
            )
    print(progress_table(results))
    return 0 if all(results) else 1


def assign(arguments: argparse.Namespace) -> int:
    from rlcourse.classroom import assignment, gradescope, handout, personal_handout, setting
    from rlcourse.classroom.inbox import Inbox
    from rlcourse.classroom.roster import Roster

    folder, encoding = arguments.folder, arguments.encoding or ""
    wanted = arguments.exercises, arguments.private, arguments.week, arguments.diagnosis, arguments.task
    if any(wanted) or arguments.week == 0:
        loaded = setting.create(folder, *wanted, arguments.roster and Roster(arguments.roster, encoding))
    else:
        setting.try_private_exercises(loaded := assignment.load(folder))
    inbox = Inbox(folder, loaded.name)
    if roster := inbox.roster(arguments.roster, encoding):
        inbox.save()
        say(roster.table.warning)
    print(f"{loaded.title}: {len(loaded.exercises)} exercises, {loaded.most:g} points.")
    if extra := [
        item.exercise.id for item in handout.with_prerequisites(loaded) if item not in loaded.exercises
    ]:
        print(f"The hand-out also has {', '.join(extra)}, which these build on, for no points.")
    if not loaded.is_personal:
        print(f"Give students {handout.write_handout(loaded)}. Keep the rest of the folder to yourself.")
    elif roster:
        written = personal_handout.write_all(loaded, roster, inbox.memory.setdefault("dealt", {}))
        inbox.save()
        print(
            f"Give each student their own notebook from {written}. Keep the rest to yourself, key.csv most "
            "of all."
        )
    else:
        raise ValueError(
            f"Each student gets their own hand-out: run `rlcourse assign {folder} --roster FILE`."
        )
    if arguments.nbgrader:
        print(f"The nbgrader source, with solutions, is {handout.write_nbgrader(loaded)}.")
    if arguments.gradescope:
        print(f"Gradescope's autograder, with solutions, is {gradescope.write_autograder(loaded)}.")
    print(f"After editing {folder / assignment.FILE}, run `rlcourse assign {folder}` again.")
    return 0


def grade(arguments: argparse.Namespace) -> int:
    from rlcourse.classroom import assignment, gradescope, grading
    from rlcourse.classroom.inbox import Inbox

    loaded = assignment.load(arguments.folder)
    if (arguments.gradescope or arguments.withdraw) and not arguments.submissions:
        raise ValueError("That option needs a folder, a zip or a file: name it after the assignment.")
    if arguments.withdraw:
        count = Inbox(loaded.folder, loaded.name).withdraw(arguments.submissions, loaded.limits.file_mb)
        print(f"Withdrew {count} of the files in {loaded.folder / 'received'}.")
        arguments.submissions = None
    elif arguments.gradescope:
        gradescope.grade(loaded, arguments.submissions, arguments.gradescope)
        print(f"Wrote {arguments.gradescope}.")
        return 0
    options = arguments.roster, arguments.encoding or "", arguments.jobs
    rows, messages = grading.grade_class(loaded, arguments.submissions, *options)
    for row in rows:
        # The count below says so.
        notes = re.sub(r"The answer to \w+ is not marked yet\. ?", "", row["notes"])
        say(notes and f"{row['student']} ({row['status']}): {notes}")
    counts = collections.Counter(row["status"] for row in rows)
    print(f"{len(rows)} students: {', '.join(f'{count} {status}' for status, count in counts.items())}.")
    print(f"Wrote grades.csv, report.html, feedback/ and upload/ in {loaded.folder}.")
    for message in messages:
        say(message)
    if any(not row[f"written.{question.id}"] for row in rows for question in loaded.written):
        print(
            f"Type marks for the written answers into written.csv, and run `rlcourse grade {loaded.folder}`."
        )
    if counts["review"]:
        print("Settle each row under review by a line in overrides.csv, and grade again.")
    return 0


def say(text: str) -> None:
    """Without any control character that a student put in it."""
    if text:
        print("".join(filter(str.isprintable, text)))


def text_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is no encoding: try cp1250, cp1251 or gbk") from None
    return codecs.lookup(name).name


def add_commands(commands: Any) -> None:
    command = commands.add_parser("check", help="mark a workbook or a hand-out, as the grader would")
    command.add_argument("file", type=Path, help="a saved .ipynb or .py file")
    command.set_defaults(run=check)

    setting = commands.add_parser("assign", help="make an assignment, or rebuild its hand-out")
    setting.add_argument("folder", type=Path)
    many = {"nargs": "+", "action": "extend", "default": []}
    setting.add_argument("--week", type=int, metavar="N", help="start from that week of the teaching plan")
    setting.add_argument("--exercises", metavar="ID", help="lessons (dqn) or exercises (a2c.gae)", **many)
    setting.add_argument("--private", metavar="FILE", type=Path, help="add your own file's exercises", **many)
    setting.add_argument("--diagnosis", action="store_true", help="give each student their own bugs to name")
    setting.add_argument("--task", metavar="ENV", help="give each their own CartPole-v1 or Pendulum-v1")
    setting.add_argument("--nbgrader", action="store_true", help="also write an nbgrader source notebook")
    setting.add_argument("--gradescope", action="store_true", help="also write an autograder zip")
    setting.set_defaults(run=assign)

    grading = commands.add_parser("grade", help="grade submissions, and write the gradebook and feedback")
    grading.add_argument("folder", type=Path, help="the assignment")
    grading.add_argument("submissions", type=Path, nargs="?", help="a folder, a zip or one file to add")
    grading.add_argument(
        "--jobs", type=int, help="submissions to grade at once (default: one a core, up to 4)"
    )
    grading.add_argument("--gradescope", type=Path, metavar="JSON", help="grade one, and write only this")
    grading.add_argument(
        "--withdraw", action="store_true", help="take these files out, instead of adding them"
    )
    grading.set_defaults(run=grade)

    for command in (setting, grading):
        command.add_argument(
            "--roster", type=Path, metavar="FILE", help="a class list, or Canvas's or Moodle's table"
        )
        command.add_argument(
            "--encoding", type=text_encoding, help="of tables that are not Unicode (default: cp1252)"
        )
