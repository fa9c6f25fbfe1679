import { columnsOf, NULL_FIELD } from '../copy-text.ts'
import type { Column } from '../database/catalog.ts'
import type { Statement } from '../database/statement.ts'
import type { Binding } from '../write/binding.ts'
import { copyData } from '../write/set-statements.ts'
import { hiddenRows, together, type Cast } from '../write/sql.ts'
import { endVersions, historyTable, isVersionOf, listed, readBack, versionColumns, type Tracked } from './sql.ts'
import type { Moment } from './timeline.ts'

interface Version {
  readonly binding: Binding
  readonly data: string
  readonly from: Moment
  to: Moment | undefined
}

const STILL_CURRENT = `${NULL_FIELD}\t${NULL_FIELD}`

const MOMENT: readonly Cast[] = ['timestamptz', 'text'].map((castType) => ({ castType, hasPlainArray: true }))

/** The later change's values on top of the earlier version's, if that has all of its columns. */
function merged(earlier: Version, { columns }: Binding, data: string): string | undefined {
  const [fields, values] = [earlier.data.split('\t'), data.split('\t')]
  for (const [index, { name }] of columns.entries()) {
    const place = earlier.binding.columns.findIndex((column) => column.name === name)
    if (place < 0) return undefined
    fields[place] = values[index] as string
  }
  return fields.join('\t')
}

/** What a run of changes does to one table's history. It is sent in the order of the keys, which saves Postgres a third of its time. */
export class Versions {
  readonly #key: readonly Column[]
  readonly #versions: Version[] = []
  /** By key. It is `null` once the row is gone. */
  readonly #current = new Map<string, Version | null>()
  /** For the first change of each key, the key and the moment at which its stored version ends. */
  readonly #ends: string[] = []
  /** The keys whose last version is to be taken from the copy. */
  readonly #unread = new Set<string>()
  #firstMoment: Moment | undefined

  constructor(key: readonly Column[]) {
    this.#key = key
  }

  end(key: string, moment: Moment): void {
    this.#replace(key, null, moment)
  }

  /** For a change that brings the whole row. */
  begin(key: string, binding: Binding, data: string, from: Moment): void {
    const version = { binding, data, from, to: undefined }
    this.#replace(key, version, from)
    this.#versions.push(version)
  }

  /** For an update that leaves out unchanged values. Tells whether the row's last version is sure to have them. */
  amend(key: string, binding: Binding, data: string, from: Moment): boolean {
    const earlier = this.#current.get(key)
    const whole = earlier ? merged(earlier, binding, data) : data
    if (earlier === null || whole === undefined) return false
    this.begin(key, earlier?.binding ?? binding, whole, from)
    return true
  }

  readBack(key: string): void {
    this.#unread.add(key)
  }

  /**
   * @param moment That of the last change, through which the copy must be written.
   * @param resumed A moment of which earlier changes are stored already.
   */
  statements(tracked: Tracked, moment: Moment | null, resumed: Moment | null): Statement[] {
    const lines = new Map<Binding, string[]>()
    for (const { binding, data, from, to } of this.#versions) {
      if (from === to) continue
      let group = lines.get(binding)
      if (!group) lines.set(binding, (group = []))
      group.push(`${data}\t${from.fields}\t${to?.fields ?? STILL_CURRENT}`)
    }
    const groups = [...lines]
    const partial = groups.filter(([{ target }]) => target.unavailable)
    const copies = groups
      .filter((group) => !partial.includes(group))
      .map(([{ columns }, group]) => ({
        sql: `COPY ${historyTable(tracked)} (${versionColumns(columns.map(({ name }) => name))}) FROM STDIN`,
        copy: copyData(group.sort()),
      }))
    return [
      ...(this.#ends.length > 0 ? [this.#replaceStored(tracked, partial, this.#firstMoment === resumed)] : []),
      ...copies,
      ...(moment ? readBack(tracked, this.#key, [...this.#unread], moment) : []),
    ]
  }

  #replace(key: string, next: Version | null, moment: Moment): void {
    const earlier = this.#current.get(key)
    if (earlier) earlier.to = moment
    else if (earlier === undefined) this.#ends.push(`${key}\t${moment.fields}`)
    this.#firstMoment ??= moment
    this.#current.set(key, next)
  }

  /** It is one statement, so that the versions which lack values find them in the stored ones before those end. */
  #replaceStored(tracked: Tracked, partial: readonly [Binding, string[]][], isResumed: boolean): Statement {
    const [key, history] = [this.#key, historyTable(tracked)]
    const values: string[] = []
    const order = ` ORDER BY ${key.map((_, index) => `c${index}`).join(', ')}`
    const relation = (columns: readonly Cast[], lines: readonly string[]): string => {
      const rows = `${hiddenRows(columns, values.length, order)} s`
      values.push(...columnsOf(lines, columns.length))
      return rows
    }
    const inserts = partial.map(([{ columns }, lines]) => {
      const sent = columns.map(({ name }) => name)
      const kept = tracked.columns.map(({ name }) => name).filter((name) => !sent.includes(name))
      return `INSERT INTO ${history} (${versionColumns([...kept, ...sent])}) SELECT ${listed(kept, 'h.')}, s.*
        FROM ${relation([...columns, ...MOMENT, ...MOMENT], lines)} JOIN ${history} h ON ${isVersionOf(tracked, key)}`
    })
    const ends = relation([...key, ...MOMENT], this.#ends)
    const { remove, close } = endVersions(tracked, ends, isVersionOf(tracked, key), [
      `s.c${key.length}`,
      `s.c${key.length + 1}`,
    ])
    return { sql: together([...inserts, ...(isResumed ? [remove] : []), close]), values }
  }
}
