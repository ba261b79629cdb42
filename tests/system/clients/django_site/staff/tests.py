"""Django's own runner runs these."""

import json
import re

from django.core import serializers
from django.core.exceptions import ImproperlyConfigured
from django.forms import modelform_factory
from django.test import TestCase
from freezegun import freeze_time
from shop.models import Order
from shop.views import LineSerializer, order_detail
from staff.models import GiftVoucher, Line, Mistake, User, Voucher


class Fields(TestCase):
    def test_a_row_takes_its_ids_once_when_it_is_saved(self) -> None:
        order = Order()
        order.full_clean()
        assert (order.id, order.code) == (None, None)
        with self.assertNumQueries(1), freeze_time("2001-01-01"):
            order.save()
        first = (order.id, order.code)
        assert (order.id > 2**53, len(order.code)) == (True, 7)
        order.save()
        assert list(Order.objects.values_list("id", "code")) == [first]

        order.id = order.code = None
        order.save()
        assert Order.objects.count() == 2

    def test_bulk_create_fills_what_is_empty(self) -> None:
        orders = Order.objects.bulk_create([Order(id=5, code="own"), *(Order() for _ in range(99))])
        stored = Order.objects.order_by("id").values_list("id", "code")
        assert list(stored) == [(order.id, order.code) for order in orders]
        assert (stored[0], len(stored)) == ((5, "own"), 100)

    async def test_async_calls_work(self) -> None:
        assert (await Order.objects.acreate()).id > 2**53

    def test_a_fixture_updates_its_row(self) -> None:
        order = Order.objects.create(note="dumped")
        dump = serializers.serialize("json", [order])
        Order.objects.update(note="changed")
        next(serializers.deserialize("json", dump)).save()
        assert Order.objects.get(id=order.id, code=order.code).note == "dumped"

    def test_a_text_key_is_inherited(self) -> None:
        gift = GiftVoucher.objects.create()
        assert (len(gift.pk), gift.label) == (7, str(gift.number + 1))
        assert Voucher.objects.get().code == gift.pk

    def test_an_editable_field_may_be_left_empty(self) -> None:
        form = modelform_factory(Voucher, fields="__all__")
        assert list(form().fields) == ["number", "label"]
        assert form({"number": "", "label": ""}).save().label.isdigit()
        assert form({"number": "0", "label": "own"}).save().number == 0

    def test_text_is_never_stored_as_a_number(self) -> None:
        with self.assertRaisesMessage(ImproperlyConfigured, "use TextIdField"):
            Mistake.objects.create()

    def test_the_admin_adds_two_inline_rows(self) -> None:
        self.client.force_login(User.objects.create_superuser("admin"))
        for count, page in [(2, "add"), (4, "{}/change")]:
            url = f"/admin/shop/order/{page}/".format(*Order.objects.values_list("id", flat=True))
            html = self.client.get(url).text
            # As a browser does, which copies the empty row for each one that is added.
            form = dict(re.findall(r'<input type="hidden" name="(\S+)" value="(\S*)"', html))
            for row in range(count):
                for name in [name for name in form if "__prefix__" in name]:
                    form.setdefault(name.replace("__prefix__", str(row)), form[name])
                form[f"line_set-{row}-item"] = "tea"
            assert self.client.post(url, form).status_code == 302
            assert Order.objects.get().line_set.count() == count

    def test_a_browser_gets_strings(self) -> None:
        order = Order.objects.create()
        reply = json.loads(order_detail(None, order.code).content)
        assert reply == {"id": str(order.id), "code": order.code}
        line = Line.objects.create(order=order)
        assert LineSerializer(line).data == {"id": str(line.id), "order": str(order.id)}
        posted = LineSerializer(data={"order": str(order.id)})
        assert posted.is_valid()
        assert posted.validated_data == {"order": order}
