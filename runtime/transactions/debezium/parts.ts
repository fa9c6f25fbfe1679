import type { Horizon } from '../buffers/horizon.ts'
import type { Alignment } from './alignment.ts'
import type { Backlog } from './backlog.ts'
import type { History } from './history.ts'
import type { Lane } from './lane.ts'
import type { Lanes } from './lanes.ts'
import type { Layout } from './layout.ts'
import type { Markers } from './markers.ts'
import type { Resends } from './resends.ts'
import type { Snapshot } from './snapshot.ts'

/** The state of one sequencer, which the classes that make its decisions share. */
export interface Parts {
  readonly alignment: Alignment
  readonly backlog: Backlog
  readonly history: History
  readonly horizon: Horizon<Lane>
  readonly lanes: Lanes
  readonly layout: Layout
  readonly markers: Markers
  readonly resends: Resends
  readonly snapshot: Snapshot
}
