import type { Backlog } from './buffers/backlog.ts'
import type { Horizon } from './buffers/horizon.ts'
import type { PartitionBuffer } from './buffers/partition.ts'
import type { HighWaterMarks } from './high-water/index.ts'
import type { Layout } from './order/layout.ts'
import type { Markers } from './order/markers.ts'
import type { MidStream } from './order/mid-stream.ts'
import type { Snapshot } from './snapshot.ts'

/** The state of one sequencer, which the classes that make its decisions share. */
export interface Parts {
  readonly backlog: Backlog
  readonly horizon: Horizon<PartitionBuffer>
  readonly layout: Layout
  readonly markers: Markers
  readonly marks: HighWaterMarks
  readonly midStream: MidStream
  readonly snapshot: Snapshot
  /** The transactions that `transaction.skip` and `transaction.force` name. */
  readonly skipped: ReadonlySet<string>
  readonly forced: ReadonlySet<string>
}
