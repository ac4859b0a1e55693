import networkx as nx
import pytest

from mace_causal.files.graphs import read_graph
from mace_causal.spec.errors import RecourseError

# pydot calls pyparsing by its old names.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pydot")

EDGES = {("age", "credit"), ("age", "net pay"), ("credit", "net pay")}
GML_NODES = 'node [id "net pay"] node [id "credit"] node [id "age" label "age"]'
GML_EDGES = " ".join(f'edge [source "{tail}" target "{head}"]' for tail, head in sorted(EDGES))


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "graph.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        'digraph { age -> credit -> "net pay"; "age" -> "net pay" }',
        'digraph { age -> credit -> "net pay"; age -> "net pay" }\r\n'.encode("utf-16"),
        "// a -- b\rstrict digraph G {\r rankdir=LR; node [shape=box]; edge [color=red];\r"
        ' age [label="Age (years)"]; age -> {credit "net pay"}; credit:s -> "net pay":n;\r}',
        'digraph { subgraph cluster_a { label="x"; age -> credit } {age; credit} -> "net pay" }',
        'digraph { age -> {credit -> "net pay"} }',
        'digraph { credit -> age [dir=back]; {age credit} -> "net pay"; credit -> age [style=invis] }',
        'digraph { 0 [label=age]; 1 [label=credit]; 2 [label="net pay"]; 0 -> 1 -> 2; 0 -> 2 }',
        f"graph [ directed 1 {GML_NODES} {GML_EDGES} ]",
        f'Creator "me"\ngraph[{GML_NODES}\n{GML_EDGES} {GML_EDGES}]',
        "\n".join(nx.generate_gml(nx.DiGraph(sorted(EDGES)))),
    ],
    ids=range(10),
)
def test_every_way_to_write_a_graph_gives_the_same_edges(read, content):
    graph = read(content)
    assert type(graph) is nx.DiGraph
    assert set(graph.edges) == EDGES
    assert dict(graph.nodes(data=True)) == {"age": {}, "credit": {}, "net pay": {}}


@pytest.mark.parametrize(
    "content",
    [
        'digraph { U [label="Unobserved Confounders", observed="no"]; U -> a; U -> b; a [observed=yes] }',
        "digraph { a; { node [observed=no]; U; a } U -> {a b} }",
        'graph [ node [id "U" observed "no"] node [id "a"] node [id "b"] edge [source "U" target "a"] ]',
    ],
)
def test_unobserved_nodes_are_marked(read, content):
    assert dict(read(content).nodes(data=True)) == {"U": {"observed": False}, "a": {}, "b": {}}


@pytest.mark.parametrize(("name", "encoding"), [("größe", "cp1252"), ("Plzeň", "cp1250")])
def test_a_graph_may_be_saved_in_a_code_page(read, name, encoding):
    assert list(read(f'digraph {{ "{name}" -> credit }}'.encode(encoding))) == [name, "credit"]


def test_odd_names_survive(read):
    graph = read('digraph { "a:b" -> "say \\"x\\"" -> "node" -> "c--d"; größe }')
    assert list(graph) == ["a:b", 'say "x"', "node", "c--d", "größe"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("graph { a -- b }", "undirected"),
        ("digraph { a -- b }", "undirected"),
        ("digraph { a -> b [dir=both] }", "one direction"),
        ("digraph {\n a -> b;\n c -> ;\n}", r"line 3, .*not valid DOT"),
        ("digraph { net-pay -> b }", "not valid DOT"),
        ("digraph { a -> b } c -> d", "not valid DOT"),
        ("digraph { a } digraph { b }", "2 graphs"),
        ("digraph " + "{" * 500 + "a" + "}" * 500, "more than 8 deep"),
        ("digraph { }", "no nodes"),
        ("", "not a graph file"),
        ("graph [ directed 0 node [id 1] ]", "undirected"),
        ("graph [ node [id 1] edge [source 1 target 2] ]", "not valid GML.*undefined target 2"),
        ('graph [ node [id 1 label "a"] node [id 2 label "a"] ]', "two nodes are called 'a'"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(read, capsys, content, message):
    with pytest.raises(RecourseError, match=message):
        read(content)
    assert capsys.readouterr().out == ""


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(RecourseError, match=r"no file .*absent\.dot"):
        read_graph(tmp_path / "absent.dot")


@pytest.mark.parametrize(
    "content",
    [
        'dag {\nbb="0,0,1,1"\nU [latent,pos="-0.1,0.2"]\na [exposure]\nU -> a\nU -> b [pos="0,1"]\n}',
        'dag{ a <- U -> b; "U" [unobserved] a [label="latent"] }',
        "dag G { U [u] U -> {a b} }",
        'digraph { U [latent,pos="0,1"]; a [latent=false]; U -> {a b} }',
    ],
)
def test_dagittys_latent_mark_is_kept(read, content):
    graph = read(content)
    assert dict(graph.nodes(data=True)) == {"U": {"observed": False}, "a": {}, "b": {}}
    assert set(graph.edges) == {("U", "a"), ("U", "b")}


def test_a_two_way_edge_of_dagitty_is_a_hidden_cause(read):
    graph = read('dag { x.1 <-> "net pay" }')
    assert set(graph.edges) == {("U_net pay_x.1", "x.1"), ("U_net pay_x.1", "net pay")}
    assert graph.nodes["U_net pay_x.1"] == {"observed": False}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dag { a -- b }", "no direction"),
        ("dag { net-pay -> b }", "hyphens"),
        ("pag { a @-> b }", "is a pag"),
        ("dag {\na -> b\nc ->\n}", "line 4"),
        ("dag { a -> b", "not valid dagitty"),
        ("dag { a } b -> c", "not valid dagitty"),
    ],
)
def test_dagitty_text_that_is_no_dag_is_refused(read, content, message):
    with pytest.raises(RecourseError, match=message):
        read(content)
