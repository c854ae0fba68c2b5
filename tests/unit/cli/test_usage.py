import pytest


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("stats", "No such command"),
        ("check", "Missing argument"),
        ("simulate --concurency 2", "--concurrency"),
        ("simulate --concurrency 0", "--concurrency"),
        ("plan --service-time 1", "one of --jobs-per-day and --rate"),
        ("-n shop status", "options go after the command"),
    ],
)
def test_a_mistake_in_the_options_is_one_line_and_exit_code_2(workerpool, command, words):
    code, out, err = workerpool(*command.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_with_no_command_it_lists_them(workerpool):
    assert workerpool() == workerpool("--help")
    assert "simulate" in workerpool().out
