import { streamPrefix, type Stream, type WireRecord } from '../stream.ts'
import { column } from './bank.ts'
import { seededRandom } from './random.ts'

export type Event = Record<'id' | 'customer' | 'amount' | 'created_at', number> & Record<'kind' | 'note', string>

const kinds = ['viewed', 'added_to_cart', 'ordered', 'paid', 'shipped']
const firstEventMs = Date.UTC(2026, 0, 1)

const keySchema = JSON.stringify({ type: 'int64', optional: false })
const valueSchema = JSON.stringify({
  type: 'struct',
  fields: [
    column('id', 'int64'),
    column('customer', 'int32'),
    column('kind', 'string'),
    column('amount', 'double'),
    column('note', 'string'),
    {
      type: 'int64',
      optional: false,
      name: 'org.apache.kafka.connect.data.Timestamp',
      version: 1,
      field: 'created_at',
    },
  ],
  optional: false,
  name: 'Event',
})

export const eventColumns = `(
  id bigint PRIMARY KEY, customer integer NOT NULL, kind text NOT NULL, amount double precision NOT NULL,
  note text NOT NULL, created_at timestamp NOT NULL
)`

/** The same `count` events every time, about 200 bytes each. */
export function* events(count: number): Generator<Event> {
  const random = seededRandom(2)
  for (let id = 1; id <= count; id++) {
    yield {
      id,
      customer: random(1_000_000),
      kind: kinds[random(kinds.length)] ?? '',
      amount: random(100_000) / 100,
      note: `Order ${random(1e9)} from the web shop, to be left with a neighbour at number ${random(200)} if nobody is in`,
      // Whole seconds, because the peer drops the milliseconds and both must end with the same rows.
      created_at: firstEventMs + id * 1000,
    }
  }
}

/** At scale 1: 1,500,000 plain inserts, on one topic of four partitions that is named as the prefix. */
export function flatStream(scale: number): Stream {
  const count = Math.ceil(1_500_000 * scale)
  const topic = streamPrefix('flat', count)
  return {
    prefix: topic,
    topics: { [topic]: 4 },
    changes: count,
    *records(): Generator<WireRecord> {
      for (const event of events(count)) {
        const key = `{"schema":${keySchema},"payload":${event.id}}`
        yield { topic, key, value: `{"schema":${valueSchema},"payload":${JSON.stringify(event)}}`, headers: [] }
      }
    },
  }
}
