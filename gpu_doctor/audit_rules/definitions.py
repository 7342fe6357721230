"""Function definitions that draw only a warning from nvcc, and an error from clang."""

from __future__ import annotations

import re

from gpu_doctor.hipify_audit.cpp.expressions import expand, size_of, tokenize
from gpu_doctor.hipify_audit.cpp.structure import text_before
from gpu_doctor.hipify_audit.source import offsets_of
from gpu_doctor.plugin import CppFile, Example, Hit, Hits, rule

_LAMBDA_OR_CLASS = re.compile(r"\[[&=\w, ]*\]\s*(?:__\w+\s*)*[({]|\b(?:struct|class)\s+\w+\s*\{")
_ENDS_PROTOTYPE = re.compile(r"\s*\([^(){};]*\)[\w\s]*;")
_LOOK_BACK = 20_000


@rule(
    "audit.return-without-value",
    "build",
    fix="Return a value.",
    example=Example("int f(int a) { if (a) return; return 1; }", "int f(int a) { if (a) return 0; return 1; }"),
)
def bare_return(file: CppFile) -> Hits:
    """A bare `return;` in a function that has a result."""
    code = file.code
    for at in offsets_of("return;", code) if file.macros.get("__HIPCC__") else ():
        start = max(0, at - _LOOK_BACK)
        if code.rfind("void", start, at) > code.rfind("\n}", start, at):
            continue  # which spares most files a search for their functions
        function = file.function_at(at)
        if function and not file.macro_at(at) and not _LAMBDA_OR_CLASS.search(code, function.opening, at):
            result = tokenize(function.head.partition("(")[0])
            if size_of(result) and {"void", "template", "<"}.isdisjoint(result):
                yield Hit(at, f"{function.name} must return a value")


@rule(
    "audit.qualifiers-differ",
    "build",
    fix="Write __host__ __device__ on the declaration too.",
    words="__host__",
    example=Example(
        "struct S { int f(); };\n__host__ __device__ int S::f() { return 0; }",
        "struct S { __host__ __device__ int f(); };\n__host__ __device__ int S::f() { return 0; }",
    ),
)
def qualifiers_differ(file: CppFile) -> Hits:
    """A function is declared for the host, and then defined as __host__ __device__."""
    for function in file.functions:
        if "__host__" not in function.head or "__device__" not in function.head or not function.name.isidentifier():
            continue
        prototypes = [
            (expand(tokenize(text_before(file.code, at, ";{}")), file.macros), match[0].count(","))
            for at in offsets_of(function.name, file.code, 0, function.start)[:8]
            if (match := _ENDS_PROTOTYPE.match(file.code, at + len(function.name)))
            and not file.function_at(at)
            and not file.macro_at(at)
            and (f"::{function.name}" in function.head or (file.is_global(at) and file.is_global(function.start)))
        ]
        is_unknown = any(word.isupper() or word in ("__device__", "=") for head, _ in prototypes for word in head)
        if not is_unknown and any(commas == function.head.count(",") for _, commas in prototypes):
            yield Hit(function.opening, f"{function.name} was declared without __host__ __device__", certain=False)
