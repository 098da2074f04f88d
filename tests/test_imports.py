"""What imports what. The layers are import-linter's, in pyproject.toml."""

import graphlib

import grimp


def test_no_module_imports_itself_by_way_of_others():
    """An import inside a function counts too, since that is how a cycle is usually hidden."""
    graph = grimp.build_graph("clippyops", "probes", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)  # a CycleError names the cycle
