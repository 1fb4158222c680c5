// The only ADBC driver that dbt 2.0 finds in a job. It opens no database: it sends each statement
// to the worker, on the socket that DBTBOX_RELAY names, and gives back the worker's answer.
//
// The worker's dbt2/arrow.py has the format of an answer. Both ends are in the same sandbox, and
// neither is a guard. Running out of memory ends the process.

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "arrow-adbc/adbc.h"

// Reading an answer.

typedef struct {
  char *bytes;
  const char *schema, *next_batch;
  int64_t batches_left;
} Answer;

static void *zeroed(size_t size) {
  void *memory = calloc(1, size + 1);
  if (!memory) abort();
  return memory;
}

static int64_t number(const char **at) {
  int64_t n;
  memcpy(&n, *at, sizeof n);
  *at += sizeof n;
  return n;
}

// blob returns a copy that ends with a null byte, or NULL for one that is absent.
static char *blob(const char **at) {
  int64_t size = number(at);
  if (size < 0) return NULL;
  char *copy = memcpy(zeroed(size), *at, size);
  *at += size;
  return copy;
}

#define RELEASE(part)                                     \
  do {                                                    \
    if ((part) && (part)->release) (part)->release(part); \
    free(part);                                           \
  } while (0)

static void release_schema(struct ArrowSchema *schema) {
  for (int64_t i = 0; i < schema->n_children; i++) RELEASE(schema->children[i]);
  RELEASE(schema->dictionary);
  free(schema->children);
  free((void *)schema->format);
  free((void *)schema->name);
  schema->release = NULL;
}

static struct ArrowSchema *read_schema(const char **at, struct ArrowSchema *schema) {
  *schema = (struct ArrowSchema){.release = release_schema};
  schema->format = blob(at);
  schema->name = blob(at);
  schema->flags = number(at);
  schema->n_children = number(at);
  schema->children = zeroed(schema->n_children * sizeof(void *));
  for (int64_t i = 0; i < schema->n_children; i++)
    schema->children[i] = read_schema(at, zeroed(sizeof *schema));
  if (number(at)) schema->dictionary = read_schema(at, zeroed(sizeof *schema));
  return schema;
}

static void release_array(struct ArrowArray *array) {
  for (int64_t i = 0; i < array->n_buffers; i++) free((void *)array->buffers[i]);
  for (int64_t i = 0; i < array->n_children; i++) RELEASE(array->children[i]);
  RELEASE(array->dictionary);
  free(array->buffers);
  free(array->children);
  array->release = NULL;
}

static struct ArrowArray *read_array(const char **at, struct ArrowArray *array) {
  *array = (struct ArrowArray){.release = release_array};
  array->length = number(at);
  array->null_count = number(at);
  array->offset = number(at);
  array->n_buffers = number(at);
  array->buffers = zeroed(array->n_buffers * sizeof(void *));
  for (int64_t i = 0; i < array->n_buffers; i++) array->buffers[i] = blob(at);
  array->n_children = number(at);
  array->children = zeroed(array->n_children * sizeof(void *));
  for (int64_t i = 0; i < array->n_children; i++)
    array->children[i] = read_array(at, zeroed(sizeof *array));
  if (number(at)) array->dictionary = read_array(at, zeroed(sizeof *array));
  return array;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
  const char *at = ((Answer *)stream->private_data)->schema;
  read_schema(&at, out);
  return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
  Answer *answer = stream->private_data;
  *out = (struct ArrowArray){0};
  if (answer->batches_left-- > 0) read_array(&answer->next_batch, out);
  return 0;
}

static const char *get_last_error(struct ArrowArrayStream *) { return NULL; }

static void release_stream(struct ArrowArrayStream *stream) {
  free(((Answer *)stream->private_data)->bytes);
  free(stream->private_data);
  stream->release = NULL;
}

// Errors.

static void release_error(struct AdbcError *error) {
  free(error->message);
  error->message = NULL;
  error->release = NULL;
}

// fail takes the message over.
static AdbcStatusCode fail(struct AdbcError *error, char *message) {
  if (error) {
    error->message = message;
    error->vendor_code = 0;
    error->release = release_error;
  } else {
    free(message);
  }
  return ADBC_STATUS_INTERNAL;
}

static AdbcStatusCode unreachable_worker(struct AdbcError *error) {
  return fail(error, strdup("dbtbox could not pass the statement on"));
}

// A connection is a socket, and the worker keeps one of the warehouse's for each.

typedef struct {
  int socket;
  char *sql;
} Statement;

static int send_all(int fd, const void *data, size_t size) {
  for (ssize_t n; size > 0; data = (const char *)data + n, size -= n)
    if ((n = send(fd, data, size, MSG_NOSIGNAL)) <= 0) return 0;
  return 1;
}

static int receive_all(int fd, void *data, size_t size) {
  for (ssize_t n; size > 0; data = (char *)data + n, size -= n)
    if ((n = recv(fd, data, size, 0)) <= 0) return 0;
  return 1;
}

static AdbcStatusCode connection_new(struct AdbcConnection *connection, struct AdbcError *error) {
  const char *path = getenv("DBTBOX_RELAY");
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (!path || strlen(path) >= sizeof address.sun_path) return unreachable_worker(error);
  strcpy(address.sun_path, path);
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
    close(fd);
    return unreachable_worker(error);
  }
  connection->private_data = memcpy(zeroed(sizeof fd), &fd, sizeof fd);
  return ADBC_STATUS_OK;
}

static AdbcStatusCode connection_release(struct AdbcConnection *connection, struct AdbcError *) {
  if (connection->private_data) close(*(int *)connection->private_data);
  free(connection->private_data);
  connection->private_data = NULL;
  return ADBC_STATUS_OK;
}

static AdbcStatusCode statement_new(struct AdbcConnection *connection, struct AdbcStatement *out,
                                    struct AdbcError *) {
  Statement *statement = out->private_data = zeroed(sizeof *statement);
  statement->socket = *(int *)connection->private_data;
  return ADBC_STATUS_OK;
}

static AdbcStatusCode set_sql(struct AdbcStatement *of, const char *sql, struct AdbcError *) {
  Statement *statement = of->private_data;
  free(statement->sql);
  statement->sql = strdup(sql);
  return ADBC_STATUS_OK;
}

static AdbcStatusCode execute(struct AdbcStatement *of, struct ArrowArrayStream *out, int64_t *rows,
                              struct AdbcError *error) {
  Statement *statement = of->private_data;
  int fd = statement->socket;
  int64_t size = statement->sql ? strlen(statement->sql) : 0;
  if (!send_all(fd, &size, sizeof size) || !send_all(fd, statement->sql, size) ||
      !receive_all(fd, &size, sizeof size))
    return unreachable_worker(error);

  char *bytes = zeroed(size);
  const char *at = bytes;
  char *refusal = receive_all(fd, bytes, size) ? blob(&at) : strdup("dbtbox's answer was cut short");
  if (rows) *rows = -1;
  if (refusal || !out) {
    free(bytes);
    return refusal ? fail(error, refusal) : ADBC_STATUS_OK;
  }

  Answer *answer = zeroed(sizeof *answer);
  struct ArrowSchema skipped;
  *answer = (Answer){.bytes = bytes, .schema = at};
  release_schema(read_schema(&at, &skipped));
  answer->batches_left = number(&at);
  answer->next_batch = at;
  *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, answer};
  return ADBC_STATUS_OK;
}

static AdbcStatusCode statement_release(struct AdbcStatement *of, struct AdbcError *) {
  if (of->private_data) free(((Statement *)of->private_data)->sql);
  free(of->private_data);
  of->private_data = NULL;
  return ADBC_STATUS_OK;
}

// The worker has the profile, so a database and its options mean nothing here.

static AdbcStatusCode database_step(struct AdbcDatabase *database, struct AdbcError *) {
  database->private_data = database;
  return ADBC_STATUS_OK;
}

static AdbcStatusCode database_option(struct AdbcDatabase *, const char *, const char *, struct AdbcError *) {
  return ADBC_STATUS_OK;
}

static AdbcStatusCode connection_init(struct AdbcConnection *, struct AdbcDatabase *, struct AdbcError *) {
  return ADBC_STATUS_OK;
}

static AdbcStatusCode connection_option(struct AdbcConnection *, const char *, const char *, struct AdbcError *) {
  return ADBC_STATUS_OK;
}

static AdbcStatusCode statement_option(struct AdbcStatement *, const char *, const char *, struct AdbcError *) {
  return ADBC_STATUS_OK;
}

// The driver manager answers "not implemented" for each function that is left out.
AdbcStatusCode AdbcDriverInit(int, void *functions, struct AdbcError *) {
  struct AdbcDriver *driver = functions;
  driver->DatabaseNew = driver->DatabaseInit = driver->DatabaseRelease = database_step;
  driver->DatabaseSetOption = database_option;
  driver->ConnectionNew = connection_new;
  driver->ConnectionInit = connection_init;
  driver->ConnectionSetOption = connection_option;
  driver->ConnectionRelease = connection_release;
  driver->StatementNew = statement_new;
  driver->StatementSetOption = statement_option;
  driver->StatementSetSqlQuery = set_sql;
  driver->StatementExecuteQuery = execute;
  driver->StatementRelease = statement_release;
  return ADBC_STATUS_OK;
}

// dbt asks two drivers for an entry point of their own.
AdbcStatusCode duckdb_adbc_init(int, void *, struct AdbcError *) __attribute__((alias("AdbcDriverInit")));
AdbcStatusCode SnowflakeDriverInit(int, void *, struct AdbcError *) __attribute__((alias("AdbcDriverInit")));
