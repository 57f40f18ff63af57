#include "common/engine/bpmn.h"
#include "tests/unit/units.h"

static const char xml[] =
    "<?xml version='1.0' encoding='ISO-8859-1'?>"
    "<b:definitions id='d' xmlns:b='http://www.omg.org/spec/BPMN/20100524/MODEL' xmlns:c='urn:c'>"
    " <b:process id='p'>"
    "  <b:serviceTask id='bare'><b:extensionElements>"
    "   <c:errorEventDefinition errorRef='stock'/></b:extensionElements></b:serviceTask>"
    "  <b:serviceTask id='guarded'/>"
    "  <b:boundaryEvent id='b1' attachedToRef='guarded'>"
    "   <b:errorEventDefinition errorRef='tns:stock'/></b:boundaryEvent>"
    "  <b:subProcess id='sub'><b:serviceTask id='inner'/>"
    "   <b:endEvent id='end'><b:errorEventDefinition errorRef='late'/></b:endEvent></b:subProcess>"
    "  <b:boundaryEvent id='b2' attachedToRef='sub'><b:errorEventDefinition/></b:boundaryEvent>"
    "  <b:subProcess id='rescue' triggeredByEvent='true'>"
    "   <b:startEvent id='s'><b:errorEventDefinition errorRef='late'/></b:startEvent>"
    "   <b:serviceTask id='rescuer'/></b:subProcess>"
    " </b:process>"
    " <b:process id='other'><b:serviceTask id='elsewhere'/></b:process>"
    " <b:error id='stock' errorCode='ÉPUISÉ'/><b:error id='late' errorCode='LATE'/>"
    "</b:definitions>";

static void finds_catchers_in_each_scope(void **state)
{
    struct model *model = model_parse(xml);

    assert_true(model_catches(model, "guarded", "ÉPUISÉ"));
    assert_false(model_catches(model, "guarded", "stock"));
    assert_false(model_catches(model, "bare", "ÉPUISÉ"));
    assert_true(model_catches(model, "inner", "ANYTHING"));
    assert_true(model_catches(model, "bare", "LATE"));
    assert_false(model_catches(model, "rescuer", "LATE"));
    assert_false(model_catches(model, "elsewhere", "LATE"));
    assert_false(model_catches(model, "unknown", "LATE"));
    model_free(model);
}

static void refuses_broken_xml(void **state)
{
    assert_null(model_parse("<definitions>"));
    assert_null(model_parse(""));
}

int test_bpmn(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_catchers_in_each_scope),
        cmocka_unit_test(refuses_broken_xml),
    };

    return cmocka_run_group_tests_name("bpmn", tests, nullptr, nullptr);
}
