// A schema change at the source can give its rows new values with no event. A target that has no schema cannot follow.
import { perSchema, type StructSchema } from '../../schema.ts'

/** `isFilled` is whether a table's rows get a value when the column is added. */
type Column = readonly [name: string, isFilled: boolean]

/** A table's columns as one text, which is cheap to compare. It is a stored format. */
export const columnsText = perSchema(({ fields }: StructSchema): string =>
  JSON.stringify(
    fields.map(({ name, schema }): Column => [name, !schema.optional || (schema.defaultValue ?? null) !== null]),
  ),
)

/** Says what has changed the rows that were written before, if anything may have. It takes two {@link columnsText}s. */
export function driftBetween(former: string, present: string): string | undefined {
  const [before, after] = [JSON.parse(former) as Column[], JSON.parse(present) as Column[]]
  const only = (columns: Column[], others: Column[]): Column[] =>
    columns.filter(([name]) => !others.some(([other]) => other === name))
  const listed = (columns: Column[]): string => columns.map(([name]) => name).join(', ')
  const [added, gone] = [only(after, before), only(before, after)]
  if (added.length > 0 && gone.length > 0)
    return `has ${listed(added)} now and no longer ${listed(gone)}, as after a rename`
  const filled = added.filter(([, isFilled]) => isFilled)
  return filled.length > 0 ? `has the new column ${listed(filled)}, in which its earlier rows have a value` : undefined
}
