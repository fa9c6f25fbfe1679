import type { RouteGroup } from '../context.ts'
import { checkRoutes } from './check.ts'
import { connectorRoutes } from './connectors.ts'
import { consoleRoutes } from './console.ts'
import { deadLetterRoutes } from './dead-letters.ts'
import { lifecycleRoutes } from './lifecycle.ts'
import { loggerRoutes } from './loggers.ts'
import { metricRoutes } from './metrics.ts'
import { offsetRoutes } from './offsets.ts'
import { pluginRoutes } from './plugins.ts'
import { previewRoutes } from './preview.ts'
import { progressRoutes } from './progress.ts'
import { repairRoutes } from './repairs.ts'
import { replayRoutes } from './replay.ts'
import { rootRoutes } from './root.ts'
import { taskRoutes } from './tasks.ts'
import { topicRoutes } from './topics.ts'

export const routeGroups: readonly RouteGroup[] = [
  rootRoutes,
  connectorRoutes,
  lifecycleRoutes,
  taskRoutes,
  topicRoutes,
  offsetRoutes,
  pluginRoutes,
  loggerRoutes,
  checkRoutes,
  previewRoutes,
  progressRoutes,
  deadLetterRoutes,
  replayRoutes,
  repairRoutes,
  metricRoutes,
  consoleRoutes,
]
