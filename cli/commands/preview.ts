import { readResources } from '../../runtime/config/environment.ts'
import { ThreadPool } from '../../runtime/pipeline/pool.ts'
import { loadPlugins } from '../../runtime/plugins/load.ts'
import { Previewer } from '../../runtime/preview/previewer.ts'
import { asPreviewRequest } from '../../runtime/preview/request.ts'
import { inFile, readFields } from '../../runtime/worker/connector-file.ts'
import { parseDocument } from '../../runtime/worker/documents.ts'
import { Logging } from '../../runtime/worker/logging.ts'
import { readTextFile } from '../../runtime/worker/text-file.ts'
import { FatalError, messageOf } from '../../sdk/index.ts'
import { builtinModuleUrls } from '../builtins.ts'
import { printableJson } from '../terminal.ts'
import { readWorkerFile } from '../worker-file.ts'

export interface PreviewOptions {
  readonly worker?: string
  readonly records?: string
  readonly limit?: string
}

/** The body of `POST /preview` or of `POST /connectors`, or a bare config. */
async function readRequest(path: string): Promise<object> {
  const { fields } = await readFields(path)
  return 'config' in fields ? fields : { config: fields }
}

/** A JSON list, or one record a line. */
async function readRecords(path: string): Promise<unknown> {
  const text = await readTextFile(path)
  if (/^\s*\[/.test(text)) return inFile(path, () => parseDocument(text))
  return text
    .split(/\r\n?|\n/)
    .flatMap((line, index) => (line.trim() === '' ? [] : [inFile(path, () => parseDocument(line, index + 1))]))
}

/** Prints what `POST /preview` would answer. */
export async function preview(path: string, options: PreviewOptions): Promise<void> {
  const { settings, properties, providers, secrets } = await readWorkerFile(options.worker, process.env)
  const body = {
    ...(await readRequest(path)),
    ...(options.records !== undefined && { records: await readRecords(options.records) }),
    ...(options.limit !== undefined && { limit: options.limit }),
  }
  const log = new Logging('WARN', secrets, process.stderr).logger('penstock.preview')
  const plugins = await loadPlugins(builtinModuleUrls, settings['plugin.path'], log)
  const resources = readResources(properties)
  const pool = new ThreadPool({
    threads: 1,
    timeoutMs: resources['pipeline.timeout.ms'],
    threadMemoryMb: resources['pipeline.thread.memory.mb'],
  })
  try {
    const previewer = new Previewer({ environment: { plugins, properties }, pool, providers, secrets, log })
    console.log(printableJson({ results: await previewer.preview(asPreviewRequest(body)) }, 2))
  } catch (error) {
    throw new FatalError(secrets.hide(messageOf(error)), { cause: error })
  } finally {
    await pool.close()
  }
}
