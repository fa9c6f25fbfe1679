import { defineConfig, defineSink, FatalError, readableJson, string } from 'penstock/sdk'
import type { Batch, Checkpoint, PlainRecord } from 'penstock/sdk'
import { addSegment, lastSegment, type Progress, type Segment } from './segments.ts'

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

function after({ number, progress }: Segment, own: Progress): Segment {
  return { number: number + 1, progress: [...progress.filter(({ connector }) => connector !== own.connector), own] }
}

export default defineSink({
  name: 'FileSink',
  doc: 'Writes records to numbered files of JSON lines, exactly once.',
  config: defineConfig({
    directory: string({ doc: 'An existing folder that every worker can reach.' }),
  }),
  // The files form one sequence, so a second task would only fence the first.
  singleWriter: () => true,
  async open({ directory }, { connector }) {
    let last: Segment = await lastSegment(directory)
    let claim = 0
    // Two connectors may read one topic into one folder, so each has a checkpoint of its own.
    const own = (): Progress | undefined => last.progress.find((progress) => progress.connector === connector)
    return {
      // Taking the next number is the fence: it is the very number that a former owner would write next.
      async claim(_partitions, signal) {
        for (;;) {
          last = await lastSegment(directory)
          claim = last.number + 1
          const checkpoint = own()?.checkpoint ?? []
          const next = after(last, { connector, claim, checkpoint })
          if (!(await addSegment(directory, next, [], signal))) continue
          last = next
          return checkpoint
        }
      },
      async write(batch, signal) {
        while (own()?.claim === claim) {
          const next = after(last, { connector, claim, checkpoint: merge(own()?.checkpoint ?? [], batch.checkpoint) })
          const isAdded = await addSegment(directory, next, linesOf(batch), signal)
          last = isAdded ? next : await lastSegment(directory)
          if (isAdded) return
        }
        throw new FatalError('Another task of this connector has claimed the folder')
      },
      close() {},
    }
  },
})
