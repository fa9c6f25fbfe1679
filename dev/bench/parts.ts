import { measureCluster } from './cluster.ts'
import { measureIdleDelay } from './delay.ts'
import type { Lab } from './lab.ts'
import type { Settings } from './settings.ts'

/** The measurements that are not a race through a backlog. They are chosen like workloads, and give Markdown. */
export const parts: Readonly<Record<string, (lab: Lab, settings: Settings) => Promise<string>>> = {
  delay: measureIdleDelay,
  cluster: measureCluster,
}
