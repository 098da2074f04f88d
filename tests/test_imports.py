"""What imports what. The layers are import-linter's, in pyproject.toml."""

import graphlib
import subprocess
import sys

import grimp

from tests.support.scanner_files import promptfoo, promptfoo_row


def test_no_module_imports_itself_by_way_of_others():
    """An import inside a function counts too, since that is how a cycle is usually hidden."""
    graph = grimp.build_graph("clippyops", "probes", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)  # a CycleError names the cycle


def test_the_command_line_starts_without_django_or_the_turn():
    program = "import sys, clippyops.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith(("django", "probes.core.turn", "probes.core.wire"))] == []


def test_only_a_turns_worker_waits_for_httpx_to_load():
    program = "import sys, probes.core.turn.attempts; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_prompts_to_send_again_are_written_without_django(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPPYOPS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("DATABASE_URL", raising=False)
    results, again = tmp_path / "results.json", tmp_path / "again.csv"
    results.write_bytes(promptfoo([promptfoo_row("lost", {"output": "Bad Gateway"}, status=502)]))
    program = "import sys; sys.modules['django'] = None; from clippyops.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, "scan", "check", results, "--resend", again], check=False)
    assert again.read_text().splitlines()[1].startswith('"lost"')
