// What the sequencer stores with each partition's offset, and how a checkpoint of format 1 becomes that.
import { FatalError } from '../../sdk/index.ts'
import type { Position } from './contract.ts'
import { highest, type PartitionMarks, type SourceMarks, type Stretch, type TopicMarks } from './high-water/state.ts'
import { binlogPosition } from './sources/mysql.ts'
import type { LogPosition } from './sources/source.ts'
import { databaseIn } from './sources/sqlserver.ts'

const VERSION = 2

export interface SavedSnapshot {
  /** Rows have been released, and the barrier behind them is not passed yet. */
  readonly isOpen?: true
  /** It marked its first row, so it will mark its last. */
  readonly isMarked?: true
  /** Kafka timestamps of the row that ended the snapshot, and of the newest that ended a table. */
  readonly endedAt?: number
  readonly tableEndedAt?: number
}

/** What concerns the whole source. */
export interface SourceMemory {
  /** Changes with the tables that transactions wait for. A topic whose own epoch differs has been left behind. */
  readonly epoch: number
  /** A fingerprint of the settings that decide those tables. */
  readonly subscription: string
  readonly marks: SourceMarks
  readonly snapshot: SavedSnapshot
  readonly hasRenamedTopics?: true
}

export interface Memory {
  /** The source connector's name. */
  readonly server?: string | undefined
  readonly epoch?: number | undefined
  readonly marks?: PartitionMarks | undefined
  /** Only with a topic's partition 0. */
  readonly topic?: TopicMarks | undefined
  /** Only with the transaction topic's partition 0, or with another while that topic does not exist. */
  readonly source?: SourceMemory | undefined
  // The rest is as in `PartitionBuffer`. `held.tables` is absent if it would be too long.
  readonly looseThrough?: bigint | undefined
  readonly held?: { readonly offset: bigint; readonly tables?: readonly string[] } | undefined
  readonly isCut?: true | undefined
  readonly alignUntil?: bigint | undefined
}

/** JSON has no such numbers, so these members are stored as decimal text. */
const WHOLE_NUMBERS = new Set('commit place offset after before forgotten unordered looseThrough alignUntil'.split(' '))

function mapLeaves(value: unknown, convert: (leaf: unknown, name: string) => unknown, name = ''): unknown {
  if (typeof value !== 'object' || value === null) return convert(value, name)
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, convert))
  const copy: Record<string, unknown> = {}
  for (const [key, member] of Object.entries(value))
    if (member !== undefined) copy[key] = mapLeaves(member, convert, key)
  return copy
}

/** A sink with no checkpoint keeps a partition's memory with its committed offset, where Kafka allows 4,096 bytes. */
const MAX_BYTES = 3000

/** JSON data that shares nothing with what it was made from. */
export function toStored(memory: Memory): unknown {
  const asJson = (data: Memory): unknown =>
    mapLeaves({ version: VERSION, ...data }, (leaf) => (typeof leaf === 'bigint' ? String(leaf) : leaf))
  const stored = asJson(memory)
  const { topic, source } = memory
  const gap = topic?.gap
  if (!gap || JSON.stringify(stored).length <= MAX_BYTES) return stored
  // Forgetting is safe: what would have been told from these lists then stops the task.
  const latest = source?.marks.ids.length ? source.marks.tops.at(-1)?.commit : undefined
  return asJson({
    ...memory,
    topic: {
      ...topic,
      gap: { ...gap, recent: [], forgotten: highest([...gap.forgotten, ...gap.newest]) },
    },
    source:
      source && latest !== undefined ? { ...source, marks: { ...source.marks, ids: [], forgotten: latest } } : source,
  })
}

export function fromStored(stored: unknown): Memory {
  return mapLeaves(stored, (leaf, name) => (WHOLE_NUMBERS.has(name) ? BigInt(leaf as string) : leaf)) as Memory
}

const versionOf = ({ memory }: Position): unknown => (memory as { version?: unknown } | null | undefined)?.version

export function hasHighWaterMarks(positions: readonly Position[]): boolean {
  return positions.some((position) => versionOf(position) !== undefined)
}

/** Each partition's memory, in their order. */
export function memoriesOf(positions: readonly Position[]): (Memory | undefined)[] {
  const old = positions.find((it) => versionOf(it) === 1 && (it.memory as Format1).source)?.memory as
    | Format1
    | undefined
  const isMigrated = positions.some((it) => versionOf(it) === VERSION && (it.memory as Memory).source)
  return positions.map((position) => {
    const { origin, memory, isNew } = position
    const version = versionOf(position)
    if (version === VERSION) return fromStored(memory)
    if (version === 1 || (memory ?? null) === null) {
      const source = isMigrated || isNew ? undefined : old?.source
      return version === 1 || source ? fromFormat1(memory ?? {}, source) : undefined
    }
    throw new FatalError(
      `The checkpoint of ${origin.topic}:${origin.partition} is in a form this release cannot read`,
      {
        hint: "Run the release and the transaction.format that wrote it, or change the connector's offsets to start anew.",
      },
    )
  })
}

/** Its dialects are Postgres, GTIDs, binlog, SQL Server and Oracle, from 1 to 5. */
type Position1 = readonly [dialect: number, stream: string, commit: string]

interface Format1 {
  readonly looseThrough?: string
  readonly held?: { readonly from: string; readonly tables?: readonly string[] }
  readonly isCut?: true
  readonly alignUntil?: string
  readonly source?: {
    /** On SQL Server, with a slash and the database. */
    readonly name: string
    readonly snapshot: SavedSnapshot
    readonly hasRenamedTopics?: true
    readonly history: {
      readonly last?: Position1
      readonly lastId?: string
      readonly time?: number
      readonly gtids?: readonly (readonly [server: string, ranges: string])[]
      readonly threads?: readonly (readonly [thread: string, scn: string, ids: string[], forgottenAt?: number])[]
      readonly solos?: readonly (readonly [trait: number, position: Position1])[]
      readonly doubts?: readonly (readonly [after: Position1 | null, before: Position1])[]
    }
  }
}

/** Format 1 has one mark for the whole source. It holds for every partition that had an offset then. */
function fromFormat1(
  { looseThrough, held, isCut, alignUntil, source: own }: Format1,
  source: Format1['source'],
): Memory {
  const buffered = {
    looseThrough: looseThrough === undefined ? undefined : BigInt(looseThrough),
    held: held && { offset: BigInt(held.from), ...(held.tables && { tables: held.tables }) },
    isCut,
    alignUntil: alignUntil === undefined ? undefined : BigInt(alignUntil),
  }
  if (!source) return buffered
  const [server = '', database = ''] = source.name.split('/')
  const { last, lastId = '', time = 0, gtids = [], threads = [], solos = [], doubts = [] } = source.history
  const locate = ([dialect, stream, text]: Position1): LogPosition => {
    const commit = BigInt(text)
    if (dialect === 3) return binlogPosition(stream, commit)
    return dialect === 4
      ? { stream: databaseIn(database), commit: (BigInt(`0x${stream}`) << 48n) + commit }
      : { stream, commit }
  }
  const marks: SourceMarks = { tops: [], ids: threads.flatMap(([, , ids]) => ids), assumed: [], time }
  for (const [stream, text] of gtids) {
    const ends = text.split(/[:-]/).map(BigInt)
    const holes = ends.flatMap((after, at): Stretch[] =>
      at % 2 === 1 ? [{ after, before: ends[at + 1] ?? after }] : [],
    )
    marks.tops.push({ stream, commit: ends.at(-1) ?? 0n, id: '', holes: holes.slice(0, -1) })
  }
  for (const [stream, scn, ids, forgottenAt] of threads) {
    // Rows that had no position were all at 0. Now they go by their time.
    const top = scn === '0' ? { stream: 'time', commit: BigInt(forgottenAt ?? 0) } : { stream, commit: BigInt(scn) }
    marks.tops.push({ ...top, id: ids.at(-1) ?? '' })
    if (forgottenAt !== undefined) marks.forgotten = top.commit
  }
  if (last && marks.tops.length === 0) marks.tops.push({ ...locate(last), id: lastId })
  for (const [after, before] of doubts) {
    const { stream, commit } = locate(before)
    marks.assumed.push({ stream, after: after ? locate(after).commit : -1n, before: commit })
  }

  const truncate = solos.find(([trait]) => trait === 3)?.[1]
  const truncated = truncate && locate(truncate)
  const rows = marks.tops.map(({ stream, commit, id }) => {
    const ids = [...new Set([id, ...marks.ids.slice(-7)])]
    return { stream, commit, ids, place: 0n, order: 0, start: '', time, isOpen: false }
  })
  const { snapshot, hasRenamedTopics } = source
  return {
    ...buffered,
    server: server || undefined,
    epoch: 1,
    marks: { rows },
    topic: truncated && { events: { ...truncated, commit: truncated.commit + 1n, ids: [] } },
    source: own && { epoch: 1, subscription: '', marks, snapshot, ...(hasRenamedTopics && { hasRenamedTopics }) },
  }
}
