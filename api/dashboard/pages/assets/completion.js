// @ts-check
// Completes a manifest's fields from its JSON Schema. It goes by indentation, since what is being typed seldom parses.

/**
 * @typedef {object} Schema
 * @property {string} [$ref]
 * @property {string[]} [type]
 * @property {string[]} [enum]
 * @property {boolean} [doNotSuggest]
 * @property {Record<string, Schema>} [properties]
 * @property {Schema} [items]
 * @property {Record<string, Schema>} [definitions]
 * @property {{if: Schema, then: Schema}[]} [allOf]
 */

/** Indentation with the dashes of lists, a field's name, and after its colon the start of its value. */
const field = /^([ -]*)([\w./]*)(?:(: *)(.*))?$/;

/**
 * Gives the fields around a place, from the top, and those that are beside it already.
 * @param {string[]} above are the lines before it.
 * @param {string} indentation is its own.
 */
function surroundings(above, indentation) {
  /** @type {string[]} */
  const around = [];
  /** @type {string[]} */
  const beside = [];
  let [depth, isInItem] = [indentation.length, !indentation.includes("-")];
  for (const line of above.toReversed()) {
    const [, before = "", name, colon] = field.exec(line) ?? [];
    if (!name || !colon || before.length > depth) continue;
    if (before.length < depth) {
      around.unshift(name);
      [depth, isInItem] = [before.length, false];
    } else if (isInItem) {
      beside.push(name);
      isInItem = !before.includes("-");
    }
  }
  return { around, beside };
}

/**
 * @param {Schema} root
 * @param {string} text is all that comes before the cursor.
 * @param {string} kind
 * @returns {{typed: string, options: {label: string, apply: string, detail?: string}[]}}
 */
export function complete(root, text, kind) {
  const above = text.split("\n");
  const [, indentation, name = "", colon, value = ""] = field.exec(above.pop() ?? "") ?? [];
  if (indentation === undefined) return { typed: "", options: [] };
  /** @type {(schema?: Schema) => Schema} */
  const resolve = (schema = {}) => (schema.$ref ? resolve(root.definitions?.[schema.$ref.split("/").pop() ?? ""]) : schema);
  /** @type {(schema?: Schema) => Schema} */
  const elementOf = (schema) => (resolve(schema).items ? elementOf(resolve(schema).items) : resolve(schema));
  const { around, beside } = surroundings(above, indentation);
  const top = root.allOf?.find((one) => one.if.properties?.kind.enum?.includes(kind))?.then ?? root;
  const fields = around.reduce((outer, inner) => elementOf(outer.properties?.[inner]), resolve(top)).properties ?? {};
  if (colon) {
    const isFlag = fields[name]?.type?.[0] === "boolean";
    const values = name === "kind" && !around.length ? (root.properties?.kind.enum ?? []) : isFlag ? ["true", "false"] : [];
    return { typed: value, options: values.map((label) => ({ label, apply: label })) };
  }
  const offered = Object.entries(fields).filter(([label, schema]) => !schema.doNotSuggest && !beside.includes(label));
  return { typed: name, options: offered.map(([label, schema]) => ({ label, apply: `${label}: `, detail: resolve(schema).type?.[0] })) };
}
