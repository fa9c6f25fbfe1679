import type { Test } from 'tap'
import { ThreadPool } from '../../runtime/pipeline/pool.ts'
import { findProvider } from '../../cli/worker-file.ts'
import { PluginRegistry } from '../../runtime/plugins/registry.ts'
import { Previewer } from '../../runtime/preview/previewer.ts'
import { asPreviewRequest } from '../../runtime/preview/request.ts'
import { ConfigProviders } from '../../runtime/worker/providers.ts'
import { Secrets } from '../../runtime/worker/secrets.ts'

const quiet = () => undefined

interface Options {
  /** Further plugin modules, by their path in the checkout. */
  modules?: string[]
  properties?: Record<string, string>
  variables?: Record<string, string>
  timeoutMs?: number
}

/** The worker's preview, with a real pool and no server. It takes the body of a request. */
export async function startPreviewer(
  t: Test,
  { modules = [], properties = {}, variables = {}, timeoutMs = 120_000 }: Options = {},
) {
  const paths = ['converters/index.ts', 'transforms/index.ts', ...modules]
  const plugins = await PluginRegistry.load(paths.map((path) => new URL(`../../${path}`, import.meta.url).href))
  const pool = new ThreadPool({ threads: 1, timeoutMs, threadMemoryMb: 512 })
  t.teardown(() => pool.close())
  const secrets = new Secrets()
  const previewer = new Previewer({
    environment: { plugins, properties },
    pool,
    secrets,
    providers: new ConfigProviders(properties, variables, secrets, findProvider),
    log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
  })
  return async (body: unknown) => previewer.preview(asPreviewRequest(body))
}
