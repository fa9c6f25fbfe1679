import type { Encoded } from '../../sdk/index.ts'
import type { StoredRecord } from '../kafka/index.ts'
import { describeRecord, partitionKey } from '../task/partition-key.ts'
import type { SinkLoan } from '../task/contract.ts'
import { subscribedPartitions } from '../task/subscribed-partitions.ts'
import type { Arrival } from '../transactions/contract.ts'
import { encodeRecords, RECORDS_AT_ONCE } from './encode-records.ts'
import { placeKey } from './replay-selection.ts'

/** The task writes nothing meanwhile, and the caller's request must not time out. */
const SEARCH_MS = 30_000

type Stamp = Pick<Arrival, 'origin' | 'offset' | 'timestamp'>

const keyOf = ({ origin, offset }: Stamp): string => placeKey({ ...origin, offset })

/** Between partitions only the timestamps tell, and a tie counts as later. */
function isAfter(one: Stamp, other: Stamp): boolean {
  if (partitionKey(one.origin) === partitionKey(other.origin)) return one.offset > other.offset
  return (one.timestamp ?? Infinity) >= (other.timestamp ?? -Infinity)
}

/** Finds out from the topics whether anything after a dead letter has written to the same row. */
export class LaterWrites {
  readonly #loan: SinkLoan
  readonly #letters: ReadonlySet<string>
  /** For each thing that some letter would overwrite: the last record of each partition, and every letter, that does. */
  readonly #writers = new Map<string, Map<string, Stamp>>()
  #doubt: string | undefined

  private constructor(loan: SinkLoan, letters: readonly Arrival[]) {
    this.#loan = loan
    this.#letters = new Set(letters.map(keyOf))
    for (const output of letters.flatMap(({ outputs }) => outputs)) {
      for (const name of this.#endangered(output)) this.#writers.set(name, new Map())
    }
  }

  static async search(loan: SinkLoan, letters: readonly Arrival[]): Promise<LaterWrites> {
    const writes = new LaterWrites(loan, letters)
    if (writes.#writers.size > 0) await writes.#search(letters)
    return writes
  }

  /**
   * Says why writing these records could put an old row over a newer one, if it could.
   *
   * @param unwritten The places of dead letters that are not in the target, those of `records` among them.
   */
  danger(records: readonly Arrival[], unwritten: ReadonlySet<string>): string | undefined {
    for (const record of records) {
      for (const output of record.outputs) {
        const writers = this.#endangered(output).flatMap((name) => [...(this.#writers.get(name)?.values() ?? [])])
        const later = writers.find((writer) => isAfter(writer, record) && !unwritten.has(keyOf(writer)))
        if (!later) continue
        const what = this.#rowOf(output)?.key ? 'has changed the same row' : 'may have changed the same row'
        return `The later record at ${describeRecord(later.origin, later.offset)} ${what}`
      }
    }
    return this.#doubt
  }

  #rowOf(output: Encoded): { readonly table: string; readonly key: string | null } | undefined {
    return this.#loan.scope.connector.sink.definition.rowOf?.(output)
  }

  /** The names under which writes are noted that this output must not undo. */
  #endangered(output: Encoded): string[] {
    const row = this.#rowOf(output)
    if (!row) return ['any']
    return row.key === null
      ? ['unknown', `any\0${row.table}`]
      : ['unknown', `all\0${row.table}`, `row\0${row.table}\0${row.key}`]
  }

  #note(arrival: Arrival): void {
    const { origin, offset, timestamp } = arrival
    const slot = this.#letters.has(keyOf(arrival)) ? keyOf(arrival) : partitionKey(origin)
    for (const output of arrival.outputs) {
      const row = this.#rowOf(output)
      const own = !row ? 'unknown' : row.key === null ? `all\0${row.table}` : `row\0${row.table}\0${row.key}`
      for (const name of ['any', own, ...(row ? [`any\0${row.table}`] : [])]) {
        const writers = this.#writers.get(name)
        const latest = Math.max(timestamp ?? Infinity, writers?.get(slot)?.timestamp ?? 0)
        writers?.set(slot, { origin, offset, timestamp: latest })
      }
    }
  }

  async #search(letters: readonly Arrival[]): Promise<void> {
    const { signal, scope } = this.#loan
    const { client, connector } = scope
    const isolation = connector.consumer['isolation.level']
    const partitions = (await subscribedPartitions(client, connector, signal)).filter(({ topic }) =>
      connector.isDataTopic(topic),
    )
    const since = letters.reduce((earliest, { timestamp }) => Math.min(earliest, timestamp ?? 0), Infinity)
    const firsts = await client.listOffsets(partitions, { at: 'earliest' }, signal)
    const starts = await client.listOffsets(partitions, { at: since, isolation }, signal)
    const ends = await client.listOffsets(partitions, { at: 'latest', isolation }, signal)
    const deadline = Date.now() + SEARCH_MS

    for (const [index, { topic, partition, offset: to }] of ends.entries()) {
      const [first = 0n, start = 0n] = [firsts[index]?.offset, starts[index]?.offset]
      const own = letters.filter(({ origin }) => origin.topic === topic && origin.partition === partition)
      const from = own.reduce((lowest, { offset }) => (offset < lowest ? offset : lowest), start)
      if (first > 0n && (from < first || (from === first && own.length === 0 && from < to))) {
        this.#doubt = `Topic ${topic}, partition ${partition} no longer holds everything that came after the dead letter`
      }
      const records: StoredRecord[] = []
      const flush = async (): Promise<void> => {
        for (const arrival of await encodeRecords(this.#loan, records.splice(0))) this.#note(arrival)
      }
      for await (const record of client.read({ topic, partition, from, to, isolation }, signal)) {
        if (records.push(record) === RECORDS_AT_ONCE) await flush()
        if (Date.now() < deadline) continue
        this.#doubt = `Too much has come after the dead letter to search it in ${SEARCH_MS / 1000} s`
        return
      }
      if (records.length > 0) await flush()
    }
  }
}
