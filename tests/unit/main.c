#include "tests/unit/units.h"

int main(void)
{
    int failed = test_backoff() + test_bpmn() + test_config() + test_faults() + test_json() +
                 test_messages() + test_text() + test_variables();

    return failed != 0;
}
