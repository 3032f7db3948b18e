import os
import subprocess
import sys
from pathlib import Path

import pytest

from reconciler.render.interface import Request
from reconciler.render.jinja import templates
from reconciler.render.pipeline import render
from reconciler.settings.schema import App, Cluster
from tests.support.rendering import names, obj, refusal, rendered, write

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n"
VARS = """\
d: {b: [1, {x: null}], a: "é y", "on": "yes", m: "l1\\nl2\\n", long: "%s"}
e: {b: [2, 1], n: {p: 1}}
nothing: null
version: 1.0
y: n
sha: 1234e56
ports: {80: http}
image: "{{ registry }}/web:{{ version }}"
registry: r.test
copy: "{{ e.b }}"
raw: !unsafe "{{ $labels.pod }}"
unused: "{{ nowhere }}"
""" % ("word " * 30)
EXPRESSIONS = r"""
d | to_yaml;; d | to_nice_yaml;; d | to_nice_yaml(indent=2, sort_keys=false);; 'a' | to_yaml
d | to_yaml(width=20) | indent(4);; [e.b, 2] | to_yaml;; d | to_json;; d | to_nice_json
d | to_json(sort_keys=true, ensure_ascii=false)
'a: y\nb: [1e3, 010]' | from_yaml
'{"a": 1.0}' | from_json;; 'é' | b64encode;; 5 | b64encode;; 'w6k=' | b64decode
'é' | b64encode(encoding='utf-16-le')
['yes', 'On', 'TRUE', '1', 1, 'no', 'y', 0, none] | map('bool')
d | combine(e);; e | combine({'n': {'q': 2}}, recursive=true);; [e, {'z': 1}] | combine
e | combine({'b': [1, 3]}, list_merge='append_rp');; e | combine({'b': [3]}, list_merge='prepend')
e | combine({'n': 1}, {'n': {'q': 2}}, recursive=true);; version | mandatory
'a-B' | regex_replace('^(\\w)-b$', '\\1!', ignorecase=true)
'aaa' | regex_replace('a', 'b', count=2)
1 | ternary('a', nowhere);; '' | ternary('a', 'b');; nothing | ternary('a', 'b', 'c')
'é' | hash;; 5 | hash('md5');; 'a' | hash('sha256')
nothing;; true;; d;; (1, 2);; version;; y;; sha
ports[80];; image;; copy | length;; raw;; nowhere.a.b | default('x');; 'a' if false;; e.keys()
e | dict2items | items2dict;; "it's" | quote;; 'a,b' | split(',')
'ab' is match('b');; 'ab' is search('b')
e.b | select('odd') | length;; 'a/b' | basename;; 'x' | ansible.builtin.b64encode
lookup('file', 'text.txt');; lookup('file', 'text.txt', rstrip=false)
lookup('template', 'part.j2', template_vars={'x': 1});; lookup('ansible.builtin.file', 'text.txt')
"""
STATEMENTS = """\
{% from 'macros.j2' import twice with context %}
{% set all = [] %}
{% for n in e.b %}
  {% set _ = all.append(n) %}
  {{ twice(n) }}
{% endfor %}
{{ all }} {% include 'header.j2' %}
"""


def test_output_equals_ansibles(tmp_path):
    cases = [each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split(";;")]
    files = {
        "vars.yaml": VARS,
        "all.txt.j2": "".join(f"{n}: {{{{ {case} }}}}\n" for n, case in enumerate(cases))
        + STATEMENTS,
        "files/text.txt": " {{ kept }}\n\n",
        "templates/part.j2": "{{ x }} {{ registry }}\n",
        "macros.j2": "{% macro twice(n) %}{{ n * 2 }} {{ registry }}{% endmacro %}\n",
        "header.j2": "{% if true %}\nx\n  {% endif %}\nend\n",
        "c.yaml.j2": HEAD + "  out: {{ lookup('template', 'all.txt.j2') | to_json }}\n",
    }
    root = write(tmp_path / "repo", files)
    result = rendered(root, vars_files=("vars.yaml",))
    task = {"template": {"src": "all.txt.j2", "dest": str(tmp_path / "theirs")}}
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "vars_files": ["vars.yaml"],
        "tasks": [task],
    }
    done = subprocess.run(
        [
            Path(sys.executable).with_name("ansible-playbook"),
            "-c",
            "local",
            "-i",
            "localhost,",
            "play",
        ],
        cwd=write(root, {"play": [[play]]}),
        env=os.environ
        | {"ANSIBLE_HOME": str(tmp_path), "ANSIBLE_REMOTE_TMP": str(tmp_path), "LC_ALL": "C.UTF-8"}
        | {"ANSIBLE_PYTHON_INTERPRETER": sys.executable},
        input=b"",
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout.decode()
    assert result.manifests[0].body["data"]["out"] == (tmp_path / "theirs").read_text()
    assert sorted(result.skipped) == ["all.txt.j2", "header.j2", "macros.j2", "templates/part.j2"]


def test_variables_and_their_order(tmp_path):
    files = {
        "one.yaml": "b: file\nc: file\nkind: no manifest\nwords: {items: [y, 1e3]}",
        "c.YAML.J2": "\ufeff#jinja2: lstrip_blocks: True\r\n"
        + HEAD
        + "    {% if true %}\r\n  v: {{ a }} {{ b }} {{ c }} {{ app.name }} {{ cluster.name }}\r\n"
        + "{% endif %}\n"
        + "  w: {{ words.items | to_yaml }}  all: {{ cluster | to_json | to_json }}\n",
        "rules.yaml": HEAD.replace(": c", ": rules") + "  r: '{{ $labels.pod }}'",
    }
    app = App(name="shop", vars_files=("one.yaml",), vars={"c": "app"})
    cluster = Cluster(name="prod", api_key="MARKER", vars=dict.fromkeys("abc", "cluster"))
    rules, made = render(Request(write(tmp_path, files), app, cluster)).manifests
    assert rules.body["data"] == {"r": "{{ $labels.pod }}"}
    assert made.body["data"] == {
        "v": "cluster file app shop prod",
        "w": ["y", "1e3"],
        "all": '{"name": "prod"}',
    }
    assert made.origin.line == 2


def test_origins_are_lines_of_the_template(tmp_path):
    text = (
        "{# a\nnote #}\n{% for n in range(3) %}\n---\n"
        + HEAD.replace(": c", ": c{{ n }}")
        + "{% endfor %}\n"
    )
    result = rendered(tmp_path, {"a.j2": text + "---\n" + HEAD})
    assert names(result) == ["c0", "c1", "c2", "c"]
    assert [manifest.origin.line for manifest in result.manifests] == [5, 5, 5, 11]
    assert refusal(tmp_path, {"a.j2": text + "---\na: 1\nb: c: d\n"}).startswith(
        "a.j2:12: not valid YAML"
    )


FAULTS = {
    "{{ nowhere }}": "'nowhere' is undefined",
    "{{ [nowhere] }}": "'nowhere' is undefined",
    "{{ {'a': nowhere} | to_json }}": "'nowhere' is undefined",
    "{{ [nowhere] | to_nice_yaml }}": "'nowhere' is undefined",
    "{{ {} | combine(nowhere) }}": "'nowhere' is undefined",
    "{{ nowhere | bool }}": "'nowhere' is undefined",
    "{{ nowhere | from_yaml }}": "'nowhere' is undefined",
    "{{ nowhere | mandatory('set it') }}": "set it",
    "{{ late }}": "'nowhere' is undefined, in the variable late of vars.yaml",
    "{{ app.items }}": "a function cannot be printed",
    "{{ 1 / 0 }}": "ZeroDivisionError",
    "{{ [1] | random }}": "No filter named 'random'",
    "${#a[@]}": "{% raw %}",
    "{{ ''.__class__.__mro__ }}": "unsafe",
    "{{ lookup.__self__ }}": "unsafe",
    "{{ lookup('env', 'HOME') }}": "there is no lookup 'env'",
    "{{ lookup('file', '../outside') }}": "outside the repo",
    "{{ lookup('file', 'link') }}": "outside the repo",
    "{{ lookup('file', '.git/config') }}": ".git",
    "{% include '../outside' ignore missing %}": "outside the repo",
    "{% import 'link' as x %}": "outside the repo",
    "{% include 'gone' %}": "gone is not beside",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}": "without end",
    "{{ 'x' * (2 ** 31 + app | length) }}": "MiB of memory",
}


def test_faults_name_file_and_line(tmp_path):
    files = {f"{n:02}.j2": f"a: 1\n\nb: {text}\n" for n, text in enumerate(FAULTS)}
    root = write(
        tmp_path / "repo", {".git/config": "MARKER", "vars.yaml": "late: 'a{{ nowhere }}'"}
    )
    (root / "link").symlink_to(write(tmp_path, {"outside": "MARKER"}) / "outside")
    lines = refusal(root, files, vars_files=("vars.yaml",)).splitlines()
    for file, expected, line in zip(files, FAULTS.values(), lines, strict=True):
        assert line.startswith(f"{file}:3: ")
        assert expected in line


@pytest.mark.parametrize(
    "text",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ ('a' * 50) | regex_replace('(a+)+b', '') }}",
    ],
)
def test_a_template_cannot_run_for_ever(tmp_path, monkeypatch, text):
    monkeypatch.setattr(templates, "CPU_SECONDS", 0.2)
    assert (
        refusal(tmp_path, {"a.j2": text}) == "a.j2: the template ran longer than the limit of 0.2 s"
    )


def test_templates_that_include_each_other_are_not_skipped(tmp_path):
    files = {"a.j2": "{% include 'b.j2' %}", "b.j2": "{% include 'a.j2' %}"}
    assert "without end" in refusal(tmp_path, files)


def test_a_looked_up_manifest_stays_and_an_included_one_is_only_a_part(tmp_path):
    files = {
        "c.j2": HEAD + "  sum: x{{ lookup('file', 'c.j2') | hash }}\n",
        "d.j2": HEAD.replace(": c", ": d") + "  sum: x{{ lookup('template', 'c.j2') | hash }}\n",
        "loop.j2": "{% for n in 'ef' %}\n---\n{% include ['gone.j2', 'part.j2'] %}{% endfor %}",
        "part.j2": HEAD.replace(": c", ": {{ n | default('stray') }}"),
    }
    assert names(rendered(tmp_path, files)) == ["c", "d", "e", "f"]
    assert refusal(tmp_path, {"c.j2": HEAD + "  a: b: c"}).startswith("c.j2:5: not valid YAML")


def test_a_process_template_may_name_a_jinja_file(tmp_path):
    template = obj("Template", "t", api="template.openshift.io/v1", objects=[obj("Pod", "{{ x }}")])
    instance = obj("ProcessTemplate", "p", api="reconciler.dev/v1", spec={"file": "t.yaml.j2"})
    files = {"t.yaml.j2": template, "p.yaml": instance}
    assert names(rendered(tmp_path, files, vars={"x": "web"})) == ["web"]


def test_output_is_reused_until_an_input_changes(tmp_path, monkeypatch):
    runs, run = [], templates._run
    monkeypatch.setattr(templates, "_run", lambda job: runs.append(job) or run(job))
    source = HEAD + "  a: {{ x }}{{ lookup('file', 'note.txt') }}\n"
    files = {"app/reused.yaml.j2": source, "note.txt": "1"}

    def value(checkout, changes, x="v"):
        (made,) = rendered(tmp_path / checkout, files | changes, vars={"x": x}).manifests
        return made.body["data"]["a"], len(runs)

    assert value("a", {}) == value("b", {"unread.txt": "x"}) == ("v1", 1)
    assert value("c", {"app/files/note.txt": "2"}) == ("v2", 2)
    assert value("c", {"app/files/note.txt": "3"}) == ("v3", 3)
    assert value("c", {"app/reused.yaml.j2": source.replace("a: {{", "a: n{{")}) == ("nv3", 4)
    assert value("c", {}, x="w") == ("w3", 5)
