// The tool `add` for pi. It is plain JavaScript with no imports, so that pi has nothing to compile.
export default function (pi) {
  pi.registerTool({
    name: "add",
    label: "add",
    description: "Add two numbers.",
    parameters: {
      type: "object",
      properties: { a: { type: "integer" }, b: { type: "integer" } },
      required: ["a", "b"],
    },
    async execute(_id, { a, b }) {
      return { content: [{ type: "text", text: `sum=${a + b}` }], details: {} };
    },
  });
}
