# Makes one C++ file of the ```cpp blocks in Markdown pages. A block that starts with a definition
# gets a namespace, and any other becomes the body of a function. Errors name the page's own line.
BEGIN { print "#include \"docs/context.hpp\"" }

/^```cpp$/ { inside = 1; kind = ""; body = "#line " FNR + 1 " \"" FILENAME "\"\n"; next }

inside && /^```$/ {
  inside = 0
  name = "sample_" ++count
  if (kind == "definition") samples = samples "namespace " name " {\n" body "}\n"
  else samples = samples "void " name "() {\n" body "}\n"
}

inside && /^#include/ { print; body = body "\n"; next }

inside {
  if (kind == "" && $0 !~ /^(\/\/|using |$)/)
    kind = $0 ~ /^(struct|class|constexpr) |^[A-Za-z:_]+ [a-z_]+\(.*\) \{$/ ? "definition" : "statements"
  body = body $0 "\n"
}

# The map from PyTorch is a table. Each whole call or statement in its right column counts.
FILENAME ~ /pytorch\.md$/ && /^\| `/ {
  split($0, cells, / \| /)
  for (i = split(cells[2], pieces, "`") - 1; i > 1; i -= 2) {
    if (pieces[i] !~ /\(|;$/) continue
    sample = "void use() {\n#line " FNR " \"" FILENAME "\"\n" pieces[i] ";\n}"
    base = pieces[i] ~ /add<|append</ ? " : nn::Sequential" : ""
    samples = samples "struct Sample" ++count base " { " sample " };\n"
  }
}

END { printf "%s", samples }
