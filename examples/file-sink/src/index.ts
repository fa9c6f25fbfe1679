import { defineConfig, defineSink, FatalError, readableJson, string } from 'penstock/sdk'
import type { Batch, Checkpoint, PlainRecord } from 'penstock/sdk'
import { addSegment, lastSegment, type Segment } from './segments.ts'

function lineOf({ topic, transaction, key, keySchema, value, valueSchema }: PlainRecord): string {
  const place = `"topic":${JSON.stringify(topic)},"transaction":${JSON.stringify(transaction?.id ?? null)}`
  return `{${place},"key":${readableJson(key, keySchema)},"value":${readableJson(value, valueSchema)}}\n`
}

async function* linesOf(batch: Batch<PlainRecord>): AsyncIterable<string> {
  for await (const chunk of batch.chunks()) yield chunk.map(lineOf).join('')
}

/** A new checkpoint replaces the entries of the partitions that it names, and leaves the others. */
function merge(older: Checkpoint, newer: Checkpoint): Checkpoint {
  return [...new Map([...older, ...newer].map((entry) => [`${entry.topic}/${entry.partition}`, entry])).values()]
}

export default defineSink({
  name: 'FileSink',
  doc: 'Writes records to numbered files of JSON lines, exactly once.',
  config: defineConfig({
    directory: string({ doc: 'An existing folder, for this connector alone, that every worker can reach.' }),
  }),
  // The files form one sequence, so a second task would only fence the first.
  singleWriter: () => true,
  async open({ directory }) {
    let last: Segment = await lastSegment(directory)
    return {
      // Taking the next number is the fence: it is the very number that a former owner would write next.
      async claim(_partitions, signal) {
        for (;;) {
          const latest = await lastSegment(directory)
          last = { number: latest.number + 1, checkpoint: latest.checkpoint }
          if (await addSegment(directory, last, [], signal)) return last.checkpoint
        }
      },
      async write(batch, signal) {
        const next = { number: last.number + 1, checkpoint: merge(last.checkpoint, batch.checkpoint) }
        if (!(await addSegment(directory, next, linesOf(batch), signal))) {
          throw new FatalError('Another task has claimed the folder', {
            hint: 'Give each connector its own directory.',
          })
        }
        last = next
      },
      close() {},
    }
  },
})
