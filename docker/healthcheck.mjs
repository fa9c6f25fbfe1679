// Exits with 0 if the worker in this container is in its group. It finds the listener from the same variables.
const { CONNECT_LISTENERS, CONNECT_REST_HOST_NAME = '', CONNECT_REST_PORT = '8083' } = process.env
const [listener] = (CONNECT_LISTENERS || `http://${CONNECT_REST_HOST_NAME}:${CONNECT_REST_PORT}`).split(',')
const url = new URL('/health', listener.trim().replace(/\/\/(0\.0\.0\.0|\[::\])?:/, '//127.0.0.1:'))
const { get } = await import(url.protocol === 'https:' ? 'node:https' : 'node:http')

// The certificate is for the name that others use, and the request carries no secret.
get(url, { rejectUnauthorized: false }, (response) => process.exit(response.statusCode === 200 ? 0 : 1)).on(
  'error',
  (error) => {
    console.error(error.message)
    process.exit(1)
  },
)
