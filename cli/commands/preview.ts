import { readResources } from '../../runtime/config/environment.ts'
import { ThreadPool } from '../../runtime/pipeline/pool.ts'
import { loadPlugins } from '../../runtime/plugins/load.ts'
import { Previewer } from '../../runtime/preview/previewer.ts'
import { asPreviewRequest } from '../../runtime/preview/request.ts'
import { asObject, parseDocument } from '../../runtime/worker/documents.ts'
import { Logging } from '../../runtime/worker/logging.ts'
import { parseProperties } from '../../runtime/worker/properties.ts'
import { loadSetup } from '../../runtime/worker/setup.ts'
import { readTextFile } from '../../runtime/worker/text-file.ts'
import { FatalError, messageOf } from '../../sdk/index.ts'
import { builtinModuleUrls } from '../builtins.ts'

export interface PreviewOptions {
  readonly worker?: string
  readonly records?: string
  readonly limit?: string
}

function inFile<Result>(place: string, read: () => Result): Result {
  try {
    return read()
  } catch (error) {
    throw new FatalError(`${place}: ${messageOf(error)}`)
  }
}

/** The body of `POST /preview` or of `POST /connectors`, or a bare config as JSON or properties. */
async function readRequest(path: string): Promise<object> {
  const text = await readTextFile(path)
  if (!/\.json$/i.test(path) && !/^\s*[{[]/.test(text)) return { config: parseProperties(text, path).values }
  const document = inFile(path, () => asObject(parseDocument(text), 'The file'))
  return 'config' in document ? document : { config: document }
}

/** A JSON list, or one record a line. */
async function readRecords(path: string): Promise<unknown> {
  const text = await readTextFile(path)
  if (/^\s*\[/.test(text)) return inFile(path, () => parseDocument(text))
  return text
    .split(/\r\n?|\n/)
    .flatMap((line, index) =>
      line.trim() === '' ? [] : [inFile(`${path}, line ${index + 1}`, () => parseDocument(line))],
    )
}

/** Prints what `POST /preview` would answer. */
export async function preview(path: string, options: PreviewOptions): Promise<void> {
  const { settings, properties, providers, secrets } = await loadSetup(options.worker, process.env)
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
    console.log(JSON.stringify({ results: await previewer.preview(asPreviewRequest(body)) }, null, 2))
  } catch (error) {
    throw new FatalError(secrets.hide(messageOf(error)), { cause: error })
  } finally {
    await pool.close()
  }
}
