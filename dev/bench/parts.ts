import { measureCluster } from './cluster.ts'
import type { Lab } from './lab.ts'
import { measureCosts } from './parts/costs.ts'
import { measureIdleDelay } from './parts/delay.ts'
import { measureGrowth } from './parts/growth.ts'
import { measureLoad } from './parts/load.ts'
import { measureScaling } from './parts/scaling.ts'
import { measureVerify } from './parts/verify.ts'
import type { Settings } from './settings.ts'

/** The measurements that are not one race through a backlog. They are chosen like workloads, and give Markdown. */
export const parts: Readonly<Record<string, (lab: Lab, settings: Settings) => Promise<string>>> = {
  delay: measureIdleDelay,
  load: measureLoad,
  scaling: measureScaling,
  growth: measureGrowth,
  costs: measureCosts,
  cluster: measureCluster,
  verify: measureVerify,
}
