import { BadRecordError, fillTemplate, templateProblem } from '../../sdk/index.ts'
import { splitTableName, type TableName } from './client/store.ts'

const MAX_FAMILY_BYTES = 127
/** A name becomes a folder. */
const MAX_NAME_LENGTH = 255

/** A setting's check that the template uses only these placeholders, and that `checkResult` takes what it gives. */
export function templateCheck(
  names: readonly string[],
  checkResult?: (result: string) => unknown,
): (template: string) => string | undefined {
  return (template) => {
    const problem = templateProblem(template, names)
    if (problem === undefined) checkResult?.(fillTemplate(template, String))
    return problem
  }
}

/** Reads `from=to` items. */
export function pairsOf(items: readonly string[]): [string, string][] {
  return items.map((item) => {
    const [from, to, ...more] = item.split('=').map((part) => part.trim())
    if (!from || !to || more.length > 0) throw new Error(`Expected from=to, not "${item}"`)
    return [from, to]
  })
}

/** The name as HBase spells it. Throws if HBase would not take it, or if it is one of HBase's own tables. */
export function checkedTable(table: string): TableName {
  const { namespace, name } = splitTableName(table)
  const isLegal = /^\w+$/.test(namespace) && /^\w[-.\w]*$/.test(name) && table !== 'zookeeper'
  if (!isLegal || Math.max(namespace.length, name.length) > MAX_NAME_LENGTH) {
    throw new BadRecordError(`${JSON.stringify(table)} cannot be the name of an HBase table`)
  }
  if (namespace === 'hbase')
    throw new BadRecordError(`The table ${table} is in the namespace that HBase keeps for itself`)
  return namespace === 'default' ? name : table
}

export function checkedFamily(family: string): string {
  const isLegal = /^[^.:/\\\p{Cc}][^:/\\\p{Cc}]*$/u.test(family) && family !== 'recovered.edits'
  if (isLegal && Buffer.byteLength(family) <= MAX_FAMILY_BYTES) return family
  throw new BadRecordError(`${JSON.stringify(family.slice(0, MAX_NAME_LENGTH))} cannot be the name of a column family`)
}
